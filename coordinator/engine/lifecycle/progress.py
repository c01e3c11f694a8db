"""Moves the graph on: what becomes of a task's dependents when it is done, fails or is skipped."""

from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import exists, select

from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import downstream, tasks_of
from coordinator.engine.core.rules import UNDONE, dispatch_of
from coordinator.store.statements import among
from coordinator.store.tables import Dependency, Run, Task, Wait
from wavelease.api.report import TaskStatus
from wavelease.plan.roster import Role

# An approval is used up by the task's start. It then covers the retries that follow by themselves.
APPROVAL_USED = datetime(9000, 1, 1, tzinfo=UTC)
_DEPENDENTS = (
    select(Dependency, Task)
    .join(Task, Task.id == Dependency.task_id)
    .where(among(Dependency.needs_id, "ids"), ~Dependency.met)
)


def meets(task: Task, soft: bool) -> bool:
    """Whether a dependency on this task is met."""
    ended = task.status in UNDONE or task.wait == Wait.FIX
    return task.status == TaskStatus.DONE or (soft and ended)


def make_ready(change: Change, task: Task, message: str) -> None:
    """Its dependencies are met: queue it, unless it waits for a person."""
    if not hold_for_a_person(change, task):
        change.move(task, TaskStatus.QUEUED, message)


def hold_for_a_person(change: Change, task: Task) -> bool:
    if task.open_questions:
        block(change, task, Wait.ANSWER, "waits for an answer")
    elif reason := _hold(change, task):
        block(change, task, Wait.HELD, reason)
    elif task.spec.approval and not (task.approved_until and task.approved_until > change.now):
        block(change, task, Wait.APPROVAL, "waits for approval")
    else:
        return False
    return True


def apply_holds(change: Change, run: Run) -> None:
    """After a change to what may hold the run's tasks."""
    if not any(feature.may_hold(run) for feature in change.features):
        return
    for task in tasks_of(change.session, run, [TaskStatus.QUEUED, TaskStatus.BLOCKED]):
        reason = _hold(change, task)
        if task.wait == Wait.HELD and reason != task.note:
            make_ready(change, task, "is no longer held")
        elif task.status == TaskStatus.QUEUED and reason:
            block(change, task, Wait.HELD, reason)


def block(change: Change, task: Task, wait: Wait, reason: str) -> None:
    change.ledger.release(task.id)
    change.move(task, TaskStatus.BLOCKED, reason, wait)
    task.note = reason
    if wait not in (Wait.ANSWER, Wait.HELD):
        change.review(task.run)
    if wait == Wait.FIX:
        _release(change, task, only_soft=True)


def complete(change: Change, task: Task, message: str) -> None:
    change.move(task, TaskStatus.DONE, message)
    for feature in change.features:
        feature.task_ended(change, task)
    _release(change, task)
    if earlier := _awaiting(change, task):
        complete(change, earlier, f"done, as {task.alias} is")


def fail(change: Change, task: Task, reason: str) -> None:
    change.move(task, TaskStatus.FAILED, f"failed: {reason}")
    task.note = reason
    for feature in change.features:
        feature.task_ended(change, task)
    needing = (
        downstream(change.session, task) if dispatch_of(task.run.options).skips_dependents else []
    )
    behind = _skip(change, needing, f"{task.alias} failed")
    for ended in (task, *behind):
        _release(change, ended, only_soft=True)
        _fail_what_awaits(change, ended)


def waive(change: Change, task: Task, reason: str) -> None:
    """Skip a task by decision, with every implementer downstream. This does not fail the run."""
    behind = [one for one in downstream(change.session, task) if one.role == Role.IMPLEMENTER]
    change.move(task, TaskStatus.SKIPPED, reason)
    task.note = reason
    _skip(change, behind, f"{task.alias} was skipped")
    skipped = [task, *behind]  # Also those that had ended already, or a retry would run them.
    for one in skipped:
        one.waived = True
    for one in skipped:
        _release(change, one)
        _fail_what_awaits(change, one)


def read_dependents(change: Change, tasks: Sequence[Task]) -> None:
    change.dependents |= {task.id: [] for task in tasks}
    for edge, dependent in change.session.execute(_DEPENDENTS, {"ids": [t.id for t in tasks]}):
        change.dependents[edge.needs_id].append((edge, dependent))


def _hold(change: Change, task: Task) -> str | None:
    return next(filter(None, (one.hold(change.session, task) for one in change.features)), None)


def _skip(change: Change, tasks: Sequence[Task], reason: str) -> list[Task]:
    pending = [task for task in tasks if task.status == TaskStatus.PENDING]
    for task in pending:
        change.move(task, TaskStatus.SKIPPED, f"skipped, as {reason}")
        task.note = reason
    return pending


def _release(change: Change, task: Task, only_soft: bool = False) -> None:
    ended = [task]
    while ended:
        if (needed := ended.pop()).id not in change.dependents:
            read_dependents(change, [needed])
        for edge, dependent in change.dependents.pop(needed.id):
            if only_soft and not edge.soft:
                continue
            edge.met, dependent.unmet = True, dependent.unmet - 1
            if dependent.unmet or dependent.waived:
                continue
            if task.waived and not _has_something_to_follow(change, dependent):
                _skip(change, [dependent], "all that it depends on was skipped")
                dependent.waived = True
                ended.append(dependent)
                _fail_what_awaits(change, dependent)
            elif dependent.status == TaskStatus.PENDING:
                make_ready(change, dependent, "its dependencies are done")


def _has_something_to_follow(change: Change, task: Task) -> bool:
    found = exists().where(Dependency.task_id == task.id, Dependency.needs_id == Task.id)
    return bool(change.session.scalar(select(found.where(Dependency.soft | ~Task.waived))))


def _awaiting(change: Change, recheck: Task) -> Task | None:
    """The checker that is blocked until this re-check ends."""
    earlier = change.session.get(Task, recheck.recheck_of) if recheck.recheck_of else None
    return earlier if earlier and earlier.wait == Wait.FIX else None


def _fail_what_awaits(change: Change, recheck: Task) -> None:
    if earlier := _awaiting(change, recheck):
        fail(change, earlier, f"its findings stand, as {recheck.alias} is {recheck.status}")
