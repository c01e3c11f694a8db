"""When a task is ready, and what its end means for those that depend on it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from coordinator.engine.rules.effects import Effects
from coordinator.engine.rules.states import UNDONE
from coordinator.store.values import Wait
from wavelease.api.report import TaskStatus

if TYPE_CHECKING:
    from coordinator.store.tables import Dependency, Task


def meets(task: Task, soft: bool) -> bool:
    """Whether a dependency on this task is met."""
    ended = task.status in UNDONE or task.wait == Wait.FIX
    return task.status == TaskStatus.DONE or (soft and ended)


def release(dependents: Iterable[tuple[Dependency, Task]], only_soft: bool) -> list[Task]:
    """Meets these dependencies. Returns the tasks that have no other left."""
    free = []
    for edge, task in dependents:
        if edge.soft or not only_soft:
            edge.met, task.unmet = True, task.unmet - 1
            free += [] if task.unmet or task.waived else [task]
    return free


def make_ready(effects: Effects, task: Task, message: str, hold: str | None) -> None:
    """Its dependencies are met: queue it, unless it waits for a person."""
    if not hold_for_a_person(effects, task, hold):
        effects.move(task, TaskStatus.QUEUED, message)


def hold_for_a_person(effects: Effects, task: Task, hold: str | None) -> bool:
    """`hold` is why a feature keeps it from starting."""
    if task.open_questions:
        block(effects, task, Wait.ANSWER, "waits for an answer")
    elif hold:
        block(effects, task, Wait.HELD, hold)
    elif task.spec.approval and not (task.approved_until and task.approved_until > effects.now):
        block(effects, task, Wait.APPROVAL, "waits for approval")
    else:
        return False
    return True


def block(effects: Effects, task: Task, wait: Wait, reason: str) -> None:
    effects.release(task)
    effects.move(task, TaskStatus.BLOCKED, reason, wait)
    task.note = reason
    if wait not in (Wait.ANSWER, Wait.HELD):
        effects.review(task.run)


def fail(effects: Effects, task: Task, reason: str, downstream: Iterable[Task]) -> list[Task]:
    """Returns all the tasks that have ended by this."""
    effects.move(task, TaskStatus.FAILED, f"failed: {reason}")
    task.note = reason
    return [task, *skip(effects, downstream, f"{task.alias} failed")]


def skip(effects: Effects, tasks: Iterable[Task], reason: str) -> list[Task]:
    pending = [task for task in tasks if task.status == TaskStatus.PENDING]
    for task in pending:
        effects.move(task, TaskStatus.SKIPPED, f"skipped, as {reason}")
        task.note = reason
    return pending
