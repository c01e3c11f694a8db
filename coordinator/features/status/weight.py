"""How much work each unanswered decision holds up."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from graphlib import TopologicalSorter

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from coordinator.engine.rules.states import IDLE
from coordinator.store.tables import Decision, Dependency, Task


def tasks_blocked(session: Session, decisions: Iterable[Decision]) -> Counter[str]:
    """By decision id: all that a paused run has left, or else a task and what follows it."""
    blocked, of_tasks = Counter[str](), defaultdict[str, list[Decision]](list)
    for one in decisions:
        if one.pauses:
            idle = select(func.count()).where(Task.run_key == one.run_key, Task.status.in_(IDLE))
            blocked[one.id] = session.scalar(idle) or 0
        elif one.run_key and one.task_id:
            of_tasks[one.run_key].append(one)
    for run_key, theirs in of_tasks.items():
        unmet = select(Dependency.task_id, Dependency.needs_id).where(~Dependency.met)
        edges = session.execute(unmet.where(Dependency.task_id == Task.id, Task.run_key == run_key))
        counts = _reach([str(one.task_id) for one in theirs], edges)
        blocked.update({one.id: count for one, count in zip(theirs, counts, strict=True)})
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
