"""The same graphs on Wavelease, Temporal, DBOS and bare Celery, in turn, round after round."""

import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from statistics import median

from benchmarks import graphs, release
from benchmarks.fleet import Fleet, checked_end
from benchmarks.graphs import Graph, Span
from benchmarks.machine import CACHE, ROOT, Machine, fresh
from benchmarks.results import Result
from wavelease.local import programs
from wavelease.local.ports import free_port, listening

GRAPHS = {
    "Chain of 100": graphs.chain(100),
    "Fan-out of 1,000": graphs.fan_out(1_000),
    "20 x 20 graph": graphs.layers(20, 20),
}
_METERED = 500
_WARM_UP = graphs.layers(4, 16)
_TEMPORAL_TUNING = {
    "matching.numTaskqueueReadPartitions": 1,
    "matching.numTaskqueueWritePartitions": 1,
    "history.transferProcessorMaxPollRPS": 10_000,
}


class Peer:
    def __init__(self, machine: Machine, python: str, module: str, *arguments: str) -> None:
        self._machine = machine
        self._python, self._module = python, f"benchmarks.peers.{module}"
        self._fifo = machine.folder / "orders"
        os.mkfifo(self._fifo)
        self.start(*arguments)

    def start(self, *arguments: str) -> None:
        argv = [self._python, "-m", self._module, *arguments, str(self._fifo)]
        self._machine.start(f"peer-{len(self._machine.parts)}", argv, cwd=ROOT)

    def run(self, graph: Graph) -> float:
        file = self._machine.folder / f"graph-{time.time_ns()}"
        file.write_text(json.dumps(graph))
        (log := file.with_suffix(".spans")).touch()
        began = time.time()
        self._fifo.write_text(str(file))
        while log.read_bytes().count(b"\n") < len(graph) and time.time() < began + 300:
            time.sleep(0.5)
        time.sleep(0.5)  # For any task that runs twice.
        rows = map(str.split, log.read_text().splitlines())
        return graphs.last_end(graph, [Span(n, float(a), float(b)) for n, a, b in rows]) - began


@cache
def _peers_python() -> str:
    """The peers are installed for the benchmark alone."""
    uv, venv = ROOT / ".tools/uv/bin/uv", ROOT / ".tools/peers"
    subprocess.run(
        [uv, "venv", "-q", "--allow-existing", "--python", sys.executable, venv], check=True
    )
    install = ["pip", "install", "-q", "--compile-bytecode", "--python", venv, "--group", "peers"]
    subprocess.run([uv, *install], cwd=ROOT, check=True)
    return str(venv / "bin/python")


def _temporal(machine: Machine) -> Peer:
    port, folder = free_port(), programs.fetch("temporalio-cli", CACHE / "temporalio-cli")
    argv = [
        f"{folder}/temporal",
        "server",
        "start-dev",
        "--headless",
        "--ip=127.0.0.1",
        f"--port={port}",
    ]
    argv += [f"--db-filename={machine.folder}/temporal.db", "--sqlite-pragma=journal_mode=WAL"]
    argv += [f"--dynamic-config-value={key}={value}" for key, value in _TEMPORAL_TUNING.items()]
    machine.start("temporal", argv, ready=partial(listening, port))
    peer = Peer(machine, _peers_python(), "on_temporal", "workflows", f"127.0.0.1:{port}")
    peer.start("activities", f"127.0.0.1:{port}")
    return peer


def _dbos(poll: str, machine: Machine) -> Peer:
    return Peer(machine, _peers_python(), "on_dbos", machine.database_url, poll)


SYSTEMS: dict[str, Callable[[Machine], Fleet | Peer]] = {
    "Wavelease": Fleet,
    "Temporal": _temporal,
    "DBOS, polling every 1 ms": partial(_dbos, "0.001"),
    "DBOS, polling every 3 ms": partial(_dbos, "0.003"),
    "Celery, not durable": lambda machine: Peer(
        machine, sys.executable, "on_celery", machine.redis_url
    ),
}


def peers(rounds: int) -> Iterator[Result]:
    """Only one system is up at a time, as one that polls would slow the others."""
    times = defaultdict[tuple[str, str], list[float]](list)
    for _ in range(rounds):
        for name, start in SYSTEMS.items():
            with fresh() as machine:
                system = start(machine)
                system.run(_WARM_UP)
                for title, graph in GRAPHS.items():
                    times[title, name].append(system.run(graph) / len(graph))
    for title in GRAPHS:
        each = {name: median(times[title, name]) for name in SYSTEMS}
        best = min(
            seconds for name, seconds in each.items() if name.startswith(("Temporal", "DBOS"))
        )
        if title.startswith("Chain"):
            bars = {name: seconds * 1_000 for name, seconds in each.items()}
            yield Result(
                f"{title}, time per hop", each["Wavelease"] / best, "at most", 1, "x", bars, "ms"
            )
        else:
            bars = {name: 1 / seconds for name, seconds in each.items()}
            yield Result(
                f"{title}, tasks a second",
                best / each["Wavelease"],
                "at least",
                1,
                "x",
                bars,
                "/s",
            )


def metered(rounds: int) -> Iterator[Result]:
    """Tasks as fleets have them: each takes a lease, has a budget and reports what it used."""
    report = """echo '{"usage": {"usd": 0.01, "tokens": 100}}' >> "$WAVELEASE_REPORT" """
    tasks = [{"alias": f"t{n}", "run": report, "writes": [f"p{n}"]} for n in range(_METERED)]
    options = {"workspace": "shop", "budget": {"usd": 1_000}}
    rates = defaultdict[str, list[float]](list)
    for _, name in product(range(rounds), release.VERSIONS):
        with fresh() as machine:
            fleet = Fleet(machine, version=release.VERSIONS[name]())
            fleet.time(tasks[:32], **options)
            began, ended = time.time(), fleet.finish(fleet.submit(tasks, **options))
            assert ended["spend"]["tokens"] == 100 * _METERED, "usage is missing"
            rates[name].append(_METERED / (checked_end(ended, tasks) - began))
    bars = {name: median(rates[name]) for name in rates}
    ratio = bars["Wavelease"] / bars["the release"]
    yield Result("Leased, budgeted tasks with usage", ratio, "at least", 4, "x", bars, "/s")
