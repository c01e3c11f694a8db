"""What the default confinement adds to an attempt."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from statistics import median

from benchmarks.machine import fresh
from benchmarks.results import Result
from wavelease.local.home import write_private
from wavelease.settings import Settings
from workers.agent.attempt.slot import Slot
from workers.agent.confinement import levels
from workers.agent.confinement.enforcer import Enforcer, Needs, Workspace
from workers.folders import emptied

_ATTEMPTS = 100
# A developer's home: so many entries lie beside the folders that are closed.
_ENTRIES = {"": 60, ".config": 40, ".local/share": 30, "code": 30}


def confinement(rounds: int) -> Iterator[Result]:
    """An attempt of three commands, with and without, in turn."""
    with fresh() as machine:
        home = machine.folder / "user"
        for name, count in _ENTRIES.items():
            for number in range(count):
                (home / name / f"entry-{number}").mkdir(parents=True)
        data, variables = home / ".local/share/wavelease", {**os.environ, "HOME": str(home)}
        on = levels.proven(Settings(home=data, confine="on"), variables)
        off = levels.proven(Settings(home=data, confine="off"), variables)

        def added(between: Callable[[], object]) -> float:
            with closing(Slot(data / "1", 60)) as first, closing(Slot(data / "2", 60)) as second:
                differences = []
                for _ in range(_ATTEMPTS * rounds):
                    between()
                    differences.append(_attempt(on, first, home) - _attempt(off, second, home))
            return median(differences) * 1000

        usual = added(lambda: None)
        bars = {
            "As a rule": usual,
            "After a change in HOME": added(lambda: write_private(home / ".viminfo", "")),
            "When a slot makes its rules": added(lambda: emptied(home / "code/entry-0/build")),
        }
        yield Result("Added to an attempt", usual, "at most", 5, " ms", bars, "ms")


def _attempt(enforcer: Enforcer, slot: Slot, home: Path) -> float:
    (checkout := slot.folder / "checkout").mkdir(parents=True, exist_ok=True)
    workspace = Workspace(checkout, emptied(slot.attempt_files), originals=[home / "code/entry-0"])
    with Path(os.devnull).open("r+b") as nothing:
        began, streams = time.perf_counter(), (nothing.fileno(),) * 3
        env, guard = enforcer.prepare(workspace), slot.guard(enforcer.around_guard())
        for _ in ("setup", "agent", "verify"):
            command = enforcer.confine(["/bin/sh", "-c", "true"], workspace, Needs())
            guard.start(command.argv, checkout, env, streams, command.ruleset)
            while (status := guard.status()) is None:
                pass
            assert status == 0
        guard.end()
        return time.perf_counter() - began
