"""How well tasks are started: as soon as they can be, and without asking again and again."""

from collections.abc import Iterator
from random import Random
from statistics import median

from redis import Redis

from benchmarks import graphs
from benchmarks.fleet import Fleet, tasks_of
from benchmarks.machine import fresh
from benchmarks.results import Result

_DEPTH, _WIDTH = 10, 20


def uneven(rounds: int) -> Iterator[Result]:
    graph, pick, ends = graphs.layers(_DEPTH, _WIDTH), Random(1), dict[str, float]()
    seconds = {name: round(pick.uniform(1, 10), 1) for name in graph}
    for name, needs in graph.items():
        ends[name] = seconds[name] + max((ends[need] for need in needs), default=0)
    lengths = list(seconds.values())
    waves = sum(max(lengths[first : first + _WIDTH]) for first in range(0, len(graph), _WIDTH))
    tasks = [task | {"run": f"sleep {seconds[task['alias']]}"} for task in tasks_of(graph)]
    with fresh() as machine:
        fleet = Fleet(machine, slots=3 * _WIDTH)
        taken = median(fleet.time(tasks) for _ in range(rounds))
    bars = {
        "Wavelease": taken,
        "critical path": max(ends.values()),
        "a perfect wave barrier": waves,
    }
    over = 100 * (taken / bars["critical path"] - 1)
    yield Result("200 uneven tasks, over the critical path", over, "at most", 5, "%", bars, "s")


def contention(_: int) -> Iterator[Result]:
    """Each claim follows a message, and here there are no other messages."""
    tasks = [{"alias": f"t{n}", "run": "true", "writes": [f"p{n % 10}"]} for n in range(500)]
    with fresh() as machine:
        Fleet(machine).time(tasks)
        messages = Redis.from_url(machine.redis_url).info("commandstats")["cmdstat_lpush"]["calls"]
    yield Result("500 tasks on 10 paths, claims for each", messages / len(tasks), "at most", 2, "")
