"""What triggers cost while they wait, and what a fan-out costs to expand."""

import json
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from statistics import median
from threading import Thread

from benchmarks.fleet import Fleet
from benchmarks.machine import fresh
from benchmarks.results import Result, ratio
from wavelease import Plan
from wavelease.git.git import Git

_TRIGGERS = 1_000
_WATCHED_FOR = 60
_TASK = {"alias": "a", "run": "true", "writes": []}


class _NoIssues(BaseHTTPRequestHandler):
    """Stands in for GitHub, on which nothing changes."""

    def do_GET(self) -> None:
        is_known = "if-none-match" in self.headers
        self.send_response(304 if is_known else 200)
        self.send_header("etag", '"same"')
        self.end_headers()
        self.wfile.write(b"" if is_known else b"[]")

    def log_message(self, *_: object) -> None:
        pass


def idle_triggers(_: int) -> Iterator[Result]:
    """Each of those that watch issues has a repository of its own."""
    forge = ThreadingHTTPServer(("127.0.0.1", 0), _NoIssues)
    Thread(target=forge.serve_forever, daemon=True).start()
    url, shares = f"http://127.0.0.1:{forge.server_port}", dict[str, float]()
    for kind in ("on a schedule", "that watch issues"):
        with fresh() as machine:
            forges = json.dumps([{"kind": "github", "url": url, "token": "dummy"}])
            fleet = Fleet(machine, forges=forges)
            for number in range(_TRIGGERS):
                plan = Plan.model_validate({"repo": f"{url}/team/r{number}.git", "tasks": [_TASK]})
                if kind == "on a schedule":
                    fleet.client.add_trigger(f"t{number}", plan, cron="0 2 29 2 *")
                else:
                    fleet.client.add_trigger(f"t{number}", plan, issue_label="agent")
            time.sleep(_WATCHED_FOR)  # For the first looks, which all come at once.
            before = sum(fleet.policy.process.cpu_times()[:2])
            time.sleep(_WATCHED_FOR * 2)
            used = sum(fleet.policy.process.cpu_times()[:2]) - before
            assert not any(one.trouble for one in fleet.client.triggers().items)
            shares[kind] = 100 * used / (_WATCHED_FOR * 2)
    forge.shutdown()
    measure = "The policy worker's share of a core, with 1,000 triggers"
    yield Result(measure, max(shares.values()), "at most", 5, "%", shares, "%")


def fan_out(rounds: int) -> Iterator[Result]:
    """A whole submission: listing the files, expanding, and storing the tasks."""
    each = {"alias": "each", "run": "true", "queue": "unserved", "writes": ["{{ item }}"]}
    tasks = [each | {"for_each": {"files": "src/**/*.py"}}, _TASK | {"depends_on": "each"}]
    seconds: dict[int, list[float]] = {1_000: [], 10_000: []}
    for _, count in product(range(rounds), seconds):
        with fresh() as machine:
            for number in range(count):
                (folder := machine.folder / f"repo/src/{number % 100}").mkdir(0o777, True, True)
                (folder / f"{number}.py").touch()
            git = Git(machine.folder / "repo")
            git("init", "--quiet")
            git("add", "--all")
            git("-c", "user.name=b", "-c", "user.email=b@localhost", "commit", "-qm", "All")
            fleet = Fleet(machine, local_repos=True)
            began = time.perf_counter()
            run_id = fleet.submit(tasks, repo=str(machine.folder / "repo"))
            seconds[count].append(time.perf_counter() - began)
            assert len(fleet.client.status(run_id).tasks) == count + 1
    bars = {f"{count:,} items": median(taken) for count, taken in seconds.items()}
    yield ratio("A fan-out of 10,000 files against 1,000, time to submit", 12, bars, "s")
