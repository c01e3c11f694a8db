"""What a plan will do, worked out without running it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from itertools import islice

from pydantic import BaseModel

from wavelease.base import paths
from wavelease.base.text import listed
from wavelease.plan.graph import Shape
from wavelease.plan.loader import Plan
from wavelease.plan.model import Budget, RunOptions, Task
from wavelease.plan.rehearsal import rehearse
from wavelease.plan.roster import Role

# Contention is a hint to the author, so the search for each task is bounded.
_MOST_RIVALS = 200
_MOST_BOTTLENECKS = 5
_MOST_HINTS = 20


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


class Parallelism(BaseModel):
    """If all tasks take equally long, one step each, and there are slots enough."""

    steps: int
    steps_without_leases: int
    average: float
    peak: int
    dynamic_tasks: int
    """They lease as they go, so their waits cannot be foreseen."""


class Bottleneck(BaseModel):
    path: str
    waiting_tasks: int
    steps_waited: int
    advice: str


class MissingPath(BaseModel):
    path: str
    named_by: str
    nearest: str | None


class Estimate(BaseModel):
    """From what the repository's latest tasks have cost, without fix cycles."""

    usd: float
    high_usd: float
    """If each task costs as much as nine in ten of its kind have at most."""
    from_tasks: int


class WorstCase(BaseModel):
    """Null is no limit. Each running agent may go one model call over."""

    usd: float | None
    tokens: int | None
    model_tasks: int


class Analysis(BaseModel):
    tasks: int
    waves: list[list[str]]
    critical_path: list[str]
    parallelism: Parallelism
    contention: list[Contention]
    bottlenecks: list[Bottleneck]
    missing_paths: list[MissingPath] | None
    """Null if the repository is not on this machine."""
    agent_config: dict[str, list[str]] | None = None
    """What the repository gives its models, by kind. Null if it is not on this machine."""
    worst_case: WorstCase
    estimate: Estimate | None = None
    warnings: list[str]


def analyse(
    plan: Plan, warnings: list[str], files: Sequence[str] | None, default_budget_usd: float
) -> Analysis:
    """`files` are those of the repository, at the plan's base."""
    shape = Shape(plan.tasks)
    waves: list[list[str]] = [[] for _ in range(max(shape.wave.values()) + 1)]
    for task in plan.tasks:
        waves[shape.wave[task.alias]].append(task.alias)
    leases = {task.alias: lease_paths(plan, task) for task in plan.tasks}
    played = rehearse(plan.tasks, shape, leases, plan.max_parallel)
    unleased = rehearse(plan.tasks, shape, {alias: [] for alias in leases}, plan.max_parallel)
    implementers = (task for task in plan.tasks if plan.role(task.agent) == Role.IMPLEMENTER)
    return Analysis(
        tasks=len(plan.tasks),
        waves=waves,
        critical_path=shape.critical_path(),
        parallelism=Parallelism(
            steps=played.steps,
            steps_without_leases=unleased.steps,
            average=round(len(plan.tasks) / played.steps, 1),
            peak=played.peak,
            dynamic_tasks=sum(task.writes == [] for task in implementers),
        ),
        contention=contention(plan, shape),
        bottlenecks=[
            Bottleneck(
                path=path,
                waiting_tasks=len(played.waiters[path]),
                steps_waited=steps,
                advice=_advice(path, [alias for alias in leases if path in leases[alias]], files),
            )
            for path, steps in played.waited.most_common(_MOST_BOTTLENECKS)
        ],
        missing_paths=None if files is None else _missing(plan, leases, files),
        worst_case=_worst_case(plan, default_budget_usd),
        warnings=warnings,
    )


def _advice(path: str, holders: list[str], files: Sequence[str] | None) -> str:
    who, prefix = listed(holders, 5), "" if path == paths.ROOT else f"{path}/"
    below = (file.removeprefix(prefix) for file in files or () if file.startswith(prefix))
    parts = [prefix + name for name, _ in Counter(f.partition("/")[0] for f in below).most_common()]
    if path == paths.ROOT:
        return f"Give {who} the `writes` that they need, or `writes: []` to lease as they go."
    if parts or not ("." in path.rpartition("/")[2] or path in (files or ())):
        such_as = f", such as {listed(parts, 3)}" if parts else ""
        return f"Have {who} name only the files or folders in it that they change{such_as}."
    return f"Make {who} one task; or list the file under `shared`, if their edits would merge."


def _missing(
    plan: Plan, leases: Mapping[str, list[str]], files: Sequence[str]
) -> list[MissingPath]:
    """Each is a new file, or a slip."""
    known = {path for file in files for path in paths.lineage(file)} | {paths.ROOT}
    named = [("protected", plan.protected), ("shared", plan.shared)]
    first, unknown = dict[str, str](), {task.alias for task in plan.tasks if task.for_each}
    leases = {alias: own for alias, own in leases.items() if alias not in unknown}
    for who, theirs in [*named, *((f"task {alias}", own) for alias, own in leases.items())]:
        first |= {path: who for path in theirs if path not in known and path not in first}
    return [
        MissingPath(
            path=path, named_by=who, nearest=_nearest(path, known) if n < _MOST_HINTS else None
        )
        for n, (path, who) in enumerate(first.items())
    ]


def _nearest(path: str, known: set[str]) -> str | None:
    alike = [one for one in known if abs(len(one) - len(path)) <= 2]
    return next(iter(get_close_matches(path, sorted(alike)[:20_000], 1, cutoff=0.85)), None)


def _worst_case(plan: Plan, default_usd: float) -> WorstCase:
    """A fix cycle's tasks are not among the plan's, so only the run's budget holds them."""
    models = [task for task in plan.tasks if task.calls_a_model]
    has_models = bool(models or (plan.fix and plan.fix.agent))
    budget = plan.budget if isinstance(plan.budget, Budget) else Budget()
    usd = default_usd if plan.budget is None and has_models else budget.usd
    has_checkers = any(plan.role(task.agent) == Role.CHECKER for task in plan.tasks)
    may_grow = plan.fix is not False and (has_checkers or plan.deliver != "branch")
    own = [task.budget.usd if isinstance(task.budget, Budget) else None for task in models]
    if not has_models:
        usd = usd or 0
    elif all(own) and not may_grow:
        usd = min(filter(None, (usd, sum(filter(None, own)))), default=0)
    return WorstCase(usd=usd, tokens=budget.tokens, model_tasks=len(models))


def contention(plan: Plan, shape: Shape) -> list[Contention]:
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
