"""Tasks that each land a commit, against the git commands alone for the same steps."""

import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from statistics import median

from benchmarks import release
from benchmarks.fleet import SLOTS, Fleet
from benchmarks.machine import fresh
from benchmarks.repositories import edit, edits, far_away, git_in, repository
from benchmarks.results import Result
from wavelease.git.git import Git

_TASKS = 200
_ROUND_TRIP = 0.1


def landing(rounds: int) -> Iterator[Result]:
    times: dict[str, list[float]] = {"Wavelease": [], "git alone": []}
    for _ in range(rounds):
        with fresh() as machine:
            remote = repository(machine.folder)
            times["git alone"].append(_with_git_alone(remote, machine.folder))
            fleet = Fleet(machine)
            times["Wavelease"].append(fleet.time(edits(_TASKS), repo=str(remote), branch="fleet"))
            trees = git_in(remote)("rev-parse", "fleet^{tree}", "alone^{tree}").split()
            assert trees[0] == trees[1], "the two branches differ"
    bars = {name: median(seconds) for name, seconds in times.items()}
    ratio = bars["Wavelease"] / bars["git alone"]
    yield Result("200 landings among 5,000 files", ratio, "at most", 1.5, "x", bars, "s")


def far_landing(rounds: int) -> Iterator[Result]:
    rates: dict[str, list[float]] = {name: [] for name in release.VERSIONS}
    for _, name in product(range(rounds), release.VERSIONS):
        with fresh() as machine:
            remote = repository(machine.folder)
            url = far_away(machine, remote, _ROUND_TRIP)
            fleet = Fleet(machine, version=release.VERSIONS[name]())
            rates[name].append(_TASKS / fleet.time(edits(_TASKS), repo=url, branch="fleet"))
            changed = git_in(remote)("diff", "--name-only", "main", "fleet").split()
            assert len(changed) == _TASKS, "edits are missing"
    bars = {name: median(rates[name]) for name in rates}
    ratio = bars["Wavelease"] / bars["the release"]
    yield Result("200 landings on a remote 100 ms away", ratio, "at least", 5, "x", bars, "/s")


def _with_git_alone(remote: Path, folder: Path) -> float:
    """Each slot fetches, resets, edits, commits and pushes. One lander at a time merges that."""
    began, numbers, turn = time.time(), iter(range(_TASKS)), threading.Lock()
    git_in(remote)("branch", "alone", "main")
    for name in ("mirror", "lander"):
        git_in(folder)("clone", "-q", "--bare", "--no-local", remote, folder / name)

    def slot(name: int) -> None:
        git_in(folder)(
            "clone", "-q", "--shared", folder / "mirror", checkout := folder / f"slot-{name}"
        )
        git = git_in(checkout)
        for number in numbers:
            git("fetch", "-q", remote, "alone")
            git("reset", "-q", "--hard", "FETCH_HEAD")
            git("clean", "-qffd")
            subprocess.run(["sh", "-c", edit(number)], cwd=checkout, check=True)
            git("add", "--all")
            work = git("commit-tree", "-p", "HEAD", "-m", "work", git("write-tree"))
            git("push", "-q", remote, f"{work}:refs/work/{number}")
            with turn:
                _land(git_in(folder / "lander"), remote, work, f"refs/work/{number}")

    with ThreadPoolExecutor(SLOTS) as pool:
        list(pool.map(slot, range(SLOTS)))
    return time.time() - began


def _land(git: Git, remote: Path, work: str, ref: str) -> None:
    git("fetch", "-q", remote, "+alone:alone", ref)
    tree = git("merge-tree", "--write-tree", "alone", work)
    git("diff-tree", "-r", "--name-only", "alone", tree)
    commit = git("commit-tree", "-p", "alone", "-m", "landed", tree)
    git("push", "-q", "--atomic", remote, f"{commit}:refs/heads/alone", f":{ref}")
