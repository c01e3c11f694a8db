"""What `check` has found, in words."""

from pathlib import Path

from wavelease.base.money import format_dollars
from wavelease.base.text import counted, listed
from wavelease.cli.runs import estimates
from wavelease.cli.terminal import show
from wavelease.plan.analysis import Analysis, MissingPath, WorstCase

_MOST_LINES = 20


def show_analysis(file: Path, analysis: Analysis) -> None:
    show(f"{file}: {counted(analysis.tasks, 'task')} in {counted(len(analysis.waves), 'wave')}")
    _show_some([f"wave {n}: {listed(wave, 20)}" for n, wave in enumerate(analysis.waves)])
    path = analysis.critical_path
    shown = path if len(path) <= 50 else [*path[:25], f"({len(path) - 50:,} more)", *path[-25:]]
    show(f"Critical path: {' -> '.join(shown)}")

    its = analysis.parallelism
    lost = f", or {its.steps_without_leases} without leases" * (
        its.steps > its.steps_without_leases
    )
    show(f"Parallelism: {its.average:g} at once on average, and {its.peak} at most.")
    show(f"  With tasks of equal length it takes {counted(its.steps, 'step')}{lost}.")
    if its.dynamic_tasks:
        show(f"  Not counted: the waits of {counted(its.dynamic_tasks, 'task')} with `writes: []`.")
    show("Leases:" if analysis.contention else "Leases: no task waits for another's.")
    _show_some(
        [f"{c.task} waits for {c.waits_for}, which leases {c.path}" for c in analysis.contention]
    )
    for one in analysis.bottlenecks:
        cost = f"{counted(one.waiting_tasks, 'task')} for {counted(one.steps_waited, 'step')}"
        show(f"The lease on {one.path} holds up {cost} in all.\n  {one.advice}")
    if analysis.missing_paths:
        show("Paths that do not exist, and so are new or mistyped:")
        _show_some(list(map(_missing, analysis.missing_paths)))
    if analysis.agent_config:
        show("Models get from the repository:")
        _show_some([f"{kind}: {listed(names)}" for kind, names in analysis.agent_config.items()])
    if analysis.estimate:
        show(estimates.in_words(analysis.estimate))
    show(f"Worst-case spend: {_spend(analysis.worst_case)}.")


def _show_some(lines: list[str]) -> None:
    for line in lines[:_MOST_LINES]:
        show(f"  {line}")
    if len(lines) > _MOST_LINES:
        show(f"  and {len(lines) - _MOST_LINES:,} more, which --json has")


def _missing(one: MissingPath) -> str:
    return f"{one.path}, in {one.named_by}" + (f"; there is {one.nearest}" if one.nearest else "")


def _spend(worst: WorstCase) -> str:
    if worst.usd == 0:
        return "nothing, as it uses no model"
    limits = [worst.usd and format_dollars(worst.usd), worst.tokens and f"{worst.tokens:,} tokens"]
    said = " or ".join(str(limit) for limit in limits if limit)
    return said or "no limit; give the plan a `budget`"
