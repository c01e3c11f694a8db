"""What a worker weighs, and how soon the command line answers."""

import json
import subprocess
import time
import timeit
from collections.abc import Iterator
from statistics import median

from benchmarks import graphs
from benchmarks.fleet import Fleet, tasks_of
from benchmarks.machine import fresh
from benchmarks.results import Result
from wavelease.local.programs import python

_SLOTS = 50


def memory(_: int) -> Iterator[Result]:
    """PSS of the worker and its guards, without the agents."""

    def megabytes() -> float:
        processes = [fleet.worker.process, *fleet.worker.process.children()]
        return sum(process.memory_full_info().pss for process in processes) / 2**20

    with fresh() as machine:
        fleet = Fleet(machine, slots=_SLOTS)
        fleet.run(graphs.chain(1))
        idle = megabytes()
        fleet.submit(
            [{"alias": f"t{n}", "run": "exec sleep 600", "writes": []} for n in range(_SLOTS)]
        )
        while len(fleet.worker.process.children(recursive=True)) < 2 * _SLOTS:
            time.sleep(0.5)
        each = (megabytes() - idle) / (_SLOTS - 1)  # One guard was there already.
    yield Result("An idle worker", idle, "at most", 100, " MB")
    yield Result("Each busy slot", each, "at most", 8, " MB")


def start_up(rounds: int) -> Iterator[Result]:
    with fresh() as machine:
        (plan := machine.folder / "plan.json").write_text(
            json.dumps({"tasks": tasks_of(graphs.chain(1))})
        )

        def seconds(*arguments: object) -> float:
            def call() -> None:
                argv = python("wavelease", *arguments)
                subprocess.run(argv, env=machine.environment(), capture_output=True, check=True)

            call()  # The first makes the database.
            return median(timeit.repeat(call, number=1, repeat=rounds))

        yield Result("--help", seconds("--help"), "at most", 0.3, " s")
        yield Result(
            "A one-task run from a stopped stack", seconds("run", plan), "at most", 5, " s"
        )
