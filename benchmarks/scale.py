"""Whether costs stay in proportion as plans, leases and history grow."""

import re
import time
import timeit
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from statistics import median

import psycopg

from benchmarks import graphs
from benchmarks.fleet import Fleet, checked_end, tasks_of
from benchmarks.machine import fresh
from benchmarks.results import Result, ratio
from coordinator.store.tables import Row
from wavelease.api import wire
from wavelease.api.report import Outcome

_SAMPLES = 200
_UNSERVED = {"run": "true", "queue": "unserved"}
_PLANS = {
    "5,000 tasks": lambda: tasks_of(graphs.layers(50, 100)),
    "50,000 tasks": lambda: tasks_of(graphs.layers(500, 100)),
}


def plan_submit(rounds: int) -> Iterator[Result]:
    seconds: dict[str, list[float]] = {name: [] for name in _PLANS}
    for _, name in product(range(rounds), _PLANS):
        with fresh() as machine:
            fleet, tasks, began = Fleet(machine), _PLANS[name](), time.perf_counter()
            fleet.submit(tasks)
            seconds[name].append(time.perf_counter() - began)
    bars = {name: median(taken) for name, taken in seconds.items()}
    yield ratio("50,000 tasks against 5,000, time to submit", 12, bars, "s")


def plan_run(_: int) -> Iterator[Result]:
    seconds, peaks = dict[str, float](), dict[str, float]()
    for name in _PLANS:
        with fresh() as machine:
            fleet, tasks = Fleet(machine), _PLANS[name]()
            run_id, submitted = fleet.submit(tasks), time.time()
            seconds[name] = checked_end(fleet.finish(run_id), tasks) - submitted
            status = Path(f"/proc/{fleet.coordinator.process.pid}/status").read_text()
        peaks[name] = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1_024
    yield ratio("50,000 tasks against 5,000, time to run", 12, seconds, "s")
    yield ratio("50,000 tasks against 5,000, memory", 12, peaks, "MB")


def leases(_: int) -> Iterator[Result]:
    """A whole claim, with its grant. The benchmark plays the worker."""

    def submit(folder: str, count: int) -> list[str]:
        tasks = [{"alias": f"t{n}", "writes": [f"{folder}/{n}"], **_UNSERVED} for n in range(count)]
        return [
            one.task_id for one in fleet.client.status(fleet.submit(tasks, workspace="w")).tasks
        ]

    def grant(task_id: str) -> float:
        began = time.perf_counter()
        attempt = fleet.claim(task_id)
        taken = time.perf_counter() - began
        fleet.link.finish(attempt.attempt_id, wire.Finish(outcome=Outcome.SUCCEEDED))
        return taken * 1_000

    with fresh() as machine:
        fleet = Fleet(machine, lost_after="1d")
        bars = {"none held": median(map(grant, submit("mine", _SAMPLES)))}
        for task_id in submit("theirs", 10_000):
            fleet.claim(task_id)
        bars["10,000 held"] = median(map(grant, submit("mine", _SAMPLES)))
    yield ratio("A lease grant beside 10,000 others", 1.5, bars, "ms")


def history(_: int) -> Iterator[Result]:
    """The million are copies of one real run of 100 tasks, with its attempts."""
    with fresh() as machine:
        fleet = Fleet(machine, rate_limit=10_000)
        fleet.submit([{"alias": "open", "writes": [], **_UNSERVED}])
        bars = {"empty": _milliseconds(fleet.client.board)}
        fleet.run(graphs.fan_out(99))
        _copy_finished_runs(machine.database_url, 10_000)
        bars["a million tasks"] = _milliseconds(fleet.client.board)
    yield ratio("The board over a million finished tasks", 2, bars, "ms")


def _copy_finished_runs(database_url: str, copies: int) -> None:
    tables = {
        "runs": ({"key", "run_id"}, "status = 'completed'"),
        "tasks": ({"id", "run_key"}, "status = 'done'"),
        "attempts": ({"id", "task_id", "token_hash"}, "true"),
    }
    with psycopg.connect(database_url, autocommit=True) as database:
        for table, (unique, where) in tables.items():
            names = Row.metadata.tables[table].columns.keys()
            columns = ", ".join(f'"{name}"' for name in names)
            values = ", ".join(
                f"\"{n}\" || '-' || copy" if n in unique else f'"{n}"' for n in names
            )
            copied = (
                f"SELECT {values} FROM {table}, generate_series(1, {copies}) copy WHERE {where}"
            )
            inserted = database.execute(f"INSERT INTO {table} ({columns}) {copied}").rowcount
            assert inserted >= copies, f"no {table} were copied"
        database.execute("VACUUM ANALYZE")


def _milliseconds(call: Callable[[], object]) -> float:
    return median(timeit.repeat(call, number=1, repeat=_SAMPLES)) * 1_000
