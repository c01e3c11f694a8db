"""A thousand attempts on one coordinator, whose workers the benchmark plays by heartbeats."""

import http.client
import threading
import time
from collections.abc import Iterator
from statistics import median

from benchmarks import graphs
from benchmarks.fleet import Fleet, checked_end, tasks_of
from benchmarks.machine import fresh
from benchmarks.results import Result
from wavelease.api.wire import Assignment

_ATTEMPTS, _SECONDS = 1_000, 300
_SMALL_RUNS = 10
_PATIENCE = 30


def crowd(_: int) -> Iterator[Result]:
    tasks = [
        {"alias": f"t{n}", "run": "true", "writes": [f"p{n}"], "queue": "crowd"}
        for n in range(_ATTEMPTS)
    ]
    over = threading.Event()
    with fresh() as machine:
        fleet = Fleet(machine)
        run_id, times = fleet.submit(tasks), []
        try:
            for task in fleet.client.status(run_id).tasks:
                beating = (fleet, fleet.claim(task.task_id), over)
                threading.Thread(target=_beat, args=beating, daemon=True).start()
            for _ in range(_SMALL_RUNS):
                time.sleep(_SECONDS / _SMALL_RUNS)
                times.append(_small_run(fleet))
            lost = fleet.client.rollup(run_id).attempts.get("lost", 0)
        finally:
            over.set()
    yield Result("1,000 attempts for 5 minutes, wrongly lost", lost, "at most", 0, "")
    bars = {"median": median(times), "slowest": max(times)}
    yield Result(
        "A run of 3 tasks beside them, the slowest of 10", max(times), "at most", 2, " s", bars, "s"
    )


def _small_run(fleet: Fleet) -> float:
    tasks, began = tasks_of(graphs.chain(3)), time.time()
    try:
        return checked_end(fleet.finish(fleet.submit(tasks), _PATIENCE), tasks) - began
    except TimeoutError:
        return time.time() - began


def _beat(fleet: Fleet, attempt: Assignment, over: threading.Event) -> None:
    """With the lightest client, as the workers' own work would not be on this machine."""
    connection = http.client.HTTPConnection("127.0.0.1", fleet.port, timeout=5)
    headers = {"authorization": f"Bearer {fleet.worker_token}", "content-type": "application/json"}
    while not over.wait(attempt.heartbeat_interval):
        try:
            connection.request(
                "POST", f"/api/v1/attempts/{attempt.attempt_id}/heartbeat", b"{}", headers
            )
            connection.getresponse().read()
        except (OSError, http.client.HTTPException):
            connection.close()
