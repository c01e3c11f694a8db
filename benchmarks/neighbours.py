"""What a healthy run pays for idle, hanging and large neighbours."""

import socket
import subprocess
import time
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median

import psutil

from benchmarks import graphs
from benchmarks.fleet import Fields, Fleet
from benchmarks.machine import Machine, fresh
from benchmarks.repositories import edits, git_in, repository
from benchmarks.results import Result, ratio
from wavelease.local.programs import python

_IDLE_RUNS, _REFS = 2_000, 10_000
_EDITS = 24
_GIGABYTE = 10**9


def idle(rounds: int) -> Iterator[Result]:
    """Each idle run waits for an approval. The baseline has one, so that the board has a row."""
    tasks, calls, commands = (dict[str, float]() for _ in range(3))
    waiting: list[Fields] = [{"alias": "a", "run": "true", "writes": [], "approval": True}]
    with fresh() as machine:
        fleet = Fleet(machine, rate_limit=10_000)
        board = partial(subprocess.check_output, python("wavelease", "board"), env=fleet.variables)
        fleet.run(graphs.layers(4, 16))
        for name, total in (("1 idle run", 1), ("2,000", _IDLE_RUNS)):
            for _ in range(total - fleet.client.board().open_runs):
                fleet.submit(waiting)
            while fleet.client.board().open_decisions < total:
                time.sleep(1)
            tasks[name] = _median(rounds, lambda: fleet.run(graphs.chain(100)) * 10)
            calls[name] = median(timeit.repeat(fleet.client.board, number=1, repeat=20)) * 1_000
            commands[name] = median(timeit.repeat(board, number=1, repeat=5)) * 1_000
    yield ratio("A task beside 2,000 idle open runs", 1.2, tasks, "ms")
    yield ratio("`wavelease board` with them", 2, commands, "ms")
    yield ratio("The board's first page, by the API", 2, calls, "ms")


def refs(rounds: int) -> Iterator[Result]:
    """They are packed, as a host's housekeeping leaves them."""
    with fresh() as machine:
        fleet, few, many = Fleet(machine), _small(machine, "few"), _small(machine, "many")
        git = git_in(many)
        names = (f"create refs/wavelease/landed/{n:032} main\n" for n in range(_REFS))
        git("update-ref", "--stdin", stdin="".join(names).encode())
        git("pack-refs", "--all")
        remotes = {"none": few, "10,000": many}
        taken = [[_land(fleet, one) for one in remotes.values()] for _ in range(rounds + 1)]
    bars = dict(zip(remotes, map(median, zip(*taken[1:], strict=True)), strict=True))
    yield ratio("A landing task beside 10,000 `landed` refs", 1.2, bars, "ms")


def hanging(rounds: int) -> Iterator[Result]:
    """16 runs whose landings hang, and 64 notices to a receiver that never answers."""
    with fresh() as machine, socket.create_server(("127.0.0.1", 0)) as deaf:
        fleet, healthy, stuck = Fleet(machine), _small(machine, "well"), _small(machine, "stuck")
        _land(fleet, healthy)
        bars = {"alone": _median(rounds, partial(_land, fleet, healthy))}
        hook = stuck / "hooks" / "pre-receive"
        hook.write_text("#!/bin/sh\n! grep -q landed/ || while [ -e HEAD ]; do sleep 1; done\n")
        hook.chmod(0o755)
        fleet.client.add_target("deaf", f"http://127.0.0.1:{deaf.getsockname()[1]}/")
        for _ in range(16):
            fleet.submit(edits(1), repo=str(stuck), lease_scope="branch")
        asking = [
            {"alias": f"t{n}", "run": "true", "writes": [], "approval": True} for n in range(64)
        ]
        fleet.submit(asking, notify=["deaf"])
        while sum(one.jobs for one in fleet.client.board().held_up) < 16 + 64:
            time.sleep(1)
        bars["beside them"] = _median(rounds, partial(_land, fleet, healthy))
    yield ratio("A landing task beside a hanging remote and webhook", 1.2, bars, "ms")


def large_file(_: int) -> Iterator[Result]:
    """Random bytes. It counts the policy worker with its git processes, but no mapped file."""
    task = {"alias": "a", "run": f"head -c {_GIGABYTE} /dev/urandom > big", "writes": ["big"]}
    with fresh() as machine, ThreadPoolExecutor(1) as pool:
        fleet, remote = Fleet(machine), _small(machine, "remote")
        _land(fleet, remote)
        peak = at_rest = _megabytes(fleet.policy.process)
        landing = pool.submit(fleet.time, [task], repo=str(remote), branch="big")
        while not landing.done():
            peak = max(peak, _megabytes(fleet.policy.process))
            time.sleep(0.05)
        landing.result()
        assert git_in(remote)("cat-file", "-s", "big:big") == str(_GIGABYTE)
    bars = {"idle": at_rest, "at its peak": peak}
    yield Result("While a 1 GB file lands", peak - at_rest, "at most", 100, " MB more", bars, "MB")


def _small(machine: Machine, name: str) -> Path:
    return repository(machine.folder / name, files=_EDITS)


def _land(fleet: Fleet, remote: Path) -> float:
    """Milliseconds for each task."""
    return fleet.time(edits(_EDITS), repo=str(remote)) / _EDITS * 1_000


def _median(rounds: int, measure: Callable[[], float]) -> float:
    return median(measure() for _ in range(rounds))


def _megabytes(process: psutil.Process) -> float:
    total = 0
    for one in (process, *process.children(recursive=True)):
        with suppress(psutil.Error):
            total += (memory := one.memory_info()).rss - memory.shared
    return total / 1e6
