"""What a plan will do, worked out without running it."""

from itertools import islice

from pydantic import BaseModel

from wavelease import paths
from wavelease.plan.graph import Shape
from wavelease.plan.model import Plan, RunOptions, Task
from wavelease.plan.roster import Role

# Contention is a hint to the author, so the search for each task is bounded.
_MOST_RIVALS = 200


def lease_paths(options: RunOptions, task: Task) -> list[str]:
    """What the task leases when it is claimed."""
    if options.role(task.agent) != Role.IMPLEMENTER:
        return []
    return paths.uncovered([paths.ROOT] if task.writes is None else task.writes, options.shared)


class Contention(BaseModel):
    """Two tasks that the graph lets run together, and their leases do not."""

    task: str
    waits_for: str
    path: str


class Analysis(BaseModel):
    tasks: int
    waves: list[list[str]]
    critical_path: list[str]
    contention: list[Contention]
    warnings: list[str]


def analyse(plan: Plan, warnings: list[str]) -> Analysis:
    shape = Shape(plan.tasks)
    waves: list[list[str]] = [[] for _ in range(max(shape.wave.values()) + 1)]
    for task in plan.tasks:
        waves[shape.wave[task.alias]].append(task.alias)
    return Analysis(
        tasks=len(plan.tasks),
        waves=waves,
        critical_path=shape.critical_path(),
        contention=_contention(plan, shape),
        warnings=warnings,
    )


def _contention(plan: Plan, shape: Shape) -> list[Contention]:
    found = []
    earlier = paths.PathIndex[tuple[str, int]]()
    upstream: dict[str, int] = {}  # One bit for the task itself, and for each task above it.
    as_dispatched = sorted(plan.tasks, key=lambda t: (shape.wave[t.alias], -shape.chain[t.alias]))
    for number, task in enumerate(as_dispatched):
        bits = 1 << number
        for name in task.depends_on:
            bits |= upstream[name]
        upstream[task.alias] = bits
        wanted = lease_paths(plan, task)
        for path, (rival, its_number) in islice(earlier.overlapping(wanted), _MOST_RIVALS):
            if not task.depends_on or not bits & (1 << its_number):
                found.append(Contention(task=task.alias, waits_for=rival, path=path))
                break
        earlier.add(wanted, (task.alias, number))
    return found
