"""Approved runs on their way through a gate and into their target."""

import time
from collections.abc import Iterator
from statistics import median

from benchmarks.fleet import Fleet
from benchmarks.machine import fresh
from benchmarks.repositories import edits, git_in, repository
from benchmarks.results import Result, ratio

# Far shorter than a real one, so that Wavelease's own time weighs more.
_GATE_SECONDS = 10


def merge_queue(rounds: int) -> Iterator[Result]:
    seconds = median(_merge(16, bad=None, gate_seconds=_GATE_SECONDS)[0] for _ in range(rounds))
    bars = {"16 gates in a row": 16.0 * _GATE_SECONDS, "Wavelease": seconds}
    yield ratio("16 approved runs that pass", 0.25, bars, "s")
    gates = {f"number {bad + 1} is bad": float(_merge(12, bad, 0)[1]) for bad in (0, 5, 6, 11)}
    yield Result("Gates for 12 runs, one of them bad", max(gates.values()), "at most", 9, "", gates)


def _merge(count: int, bad: int | None, gate_seconds: int) -> tuple[float, int]:
    """The seconds from their approval until all have ended, and the gates that were run."""
    with fresh() as machine:
        remote, fleet = repository(machine.folder), Fleet(machine)
        options = {
            "repo": str(remote),
            "deliver": "merge",
            "gate": f"sleep {gate_seconds}; test ! -e bad",
        }
        tasks, runs, asked = edits(count), list[str](), list[str]()
        if bad is not None:
            tasks[bad] |= {"run": "touch bad", "writes": ["bad"]}
        for task in tasks:
            runs.append(fleet.submit([task], **options))
            delivery = fleet.client.wait(runs[-1]).delivery
            asked += filter(None, [delivery and delivery.approval])
        began = time.time()
        fleet.client.approve_merges(asked)
        while fleet.client.runs(status=["running"], limit=1).items:
            time.sleep(0.5)
        reports = [fleet.client.status(run) for run in runs]
        merged = git_in(remote)(
            "diff", "--name-only", "main", git_in(remote)("rev-list", "--max-parents=0", "main")
        ).split()
        assert (len(merged), "bad" in merged) == (count - (bad is not None), False), merged
        ended = max(report.ended_at.timestamp() for report in reports if report.ended_at)
        return ended - began, sum(
            task.alias.startswith("gate-") for one in reports for task in one.tasks
        )
