"""How much work each unanswered decision holds up."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from graphlib import TopologicalSorter
from itertools import repeat
from typing import Any

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from coordinator.engine.rules.states import IDLE
from coordinator.store.statements import among
from coordinator.store.tables import Decision, Dependency, Task


def tasks_blocked(session: Session, *which: ColumnElement[bool]) -> Counter[str]:
    """By decision id: all that a paused run has left, or else a task and what follows it."""
    idle = select(func.count()).where(Task.run_key == Decision.run_key, Task.status.in_(IDLE))
    pausing = select(Decision.id, idle.scalar_subquery()).where(*which, Decision.pauses)
    blocked = Counter(dict(session.execute(pausing).all()))
    of_tasks = select(Decision.run_key, Decision.id, Decision.task_id)
    of_tasks = of_tasks.where(*which, ~Decision.pauses, Decision.task_id.is_not(None))
    by_run, edges = defaultdict[Any, dict[str, Any]](dict), defaultdict[str, list[Any]](list)
    for run_key, id_, task_id in session.execute(of_tasks):
        by_run[run_key][id_] = task_id
    unmet = select(Task.run_key, Dependency.task_id, Dependency.needs_id)
    unmet = unmet.join(Task, Task.id == Dependency.task_id).where(~Dependency.met)
    for run_key, *edge in session.execute(
        unmet.where(among(Task.run_key, "runs")), {"runs": list(by_run)}
    ):
        edges[run_key].append(edge)
    for run_key, theirs in by_run.items():
        counts = _reach(list(theirs.values()), edges[run_key]) if run_key in edges else repeat(1)
        blocked.update(dict(zip(theirs, counts, strict=False)))
    return blocked


def _reach(starts: Sequence[str], edges: Iterable[tuple[str, str]]) -> list[int]:
    """How many tasks each start leads to, itself included. One pass serves all, with a bit each."""
    needs, behind = defaultdict[str, list[str]](list), defaultdict[str, int](int)
    for task, needed in edges:
        needs[task].append(needed)
    for bit, start in enumerate(starts):
        behind[start] |= 1 << bit
    for task in TopologicalSorter(needs).static_order():
        for needed in needs.get(task, ()):
            behind[task] |= behind[needed]
    counts = [0] * len(starts)
    for bits, tasks in Counter(behind.values()).items():
        while bits:
            counts[bit := bits.bit_length() - 1] += tasks
            bits ^= 1 << bit
    return counts
