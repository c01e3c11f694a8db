"""Moves the graph on: loads a task's dependents when it is done, fails or is skipped."""

from collections.abc import Sequence

from sqlalchemy import exists, select

from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import downstream, tasks_of
from coordinator.engine.rules import graph
from coordinator.engine.rules.states import dispatch_of
from coordinator.store.statements import among
from coordinator.store.tables import Dependency, Run, Task, Wait
from wavelease.api.report import TaskStatus
from wavelease.plan.roster import Role

_DEPENDENTS = (
    select(Dependency, Task)
    .join(Task, Task.id == Dependency.task_id)
    .where(among(Dependency.needs_id, "ids"), ~Dependency.met)
)


def make_ready(change: Change, task: Task, message: str) -> None:
    graph.make_ready(change, task, message, change.hold(task))
    if task.wait == Wait.HELD:
        change.review(task.run)  # The feature that holds it may have something to do first.


def hold_for_a_person(change: Change, task: Task) -> bool:
    return graph.hold_for_a_person(change, task, change.hold(task))


def apply_holds(change: Change, run: Run) -> None:
    """After a change to what may hold the run's tasks."""
    if not any(feature.may_hold(run) for feature in change.features):
        return
    for task in tasks_of(change.session, run, [TaskStatus.QUEUED, TaskStatus.BLOCKED]):
        reason = change.hold(task)
        if task.wait == Wait.HELD and reason != task.note:
            graph.make_ready(change, task, "is no longer held", reason)
        elif task.status == TaskStatus.QUEUED and reason:
            graph.block(change, task, Wait.HELD, reason)


def complete(change: Change, task: Task, message: str | None = None) -> None:
    how = f"landed {task.commit[:10]}" if task.commit else "done"
    how += f": {task.verdict}" if task.verdict else ""
    change.move(task, TaskStatus.DONE, message or how)
    _follow(change, task)


def fail(change: Change, task: Task, reason: str) -> None:
    skips = dispatch_of(task.run.options).skips_dependents
    for ended in graph.fail(
        change, task, reason, downstream(change.session, task) if skips else []
    ):
        _follow(change, ended, only_soft=True)


def waive(change: Change, task: Task, reason: str) -> None:
    """Skip a task by decision, with every implementer downstream. This does not fail the run."""
    behind = [one for one in downstream(change.session, task) if one.role == Role.IMPLEMENTER]
    change.move(task, TaskStatus.SKIPPED, reason)
    task.note = reason
    graph.skip(change, behind, f"{task.alias} was skipped")
    skipped = [task, *behind]  # Also those that had ended already, or a retry would run them.
    for one in skipped:
        one.waived = True
    for one in skipped:
        _follow(change, one)


def release(change: Change, task: Task, only_soft: bool) -> list[Task]:
    """Makes its dependents ready. Returns those that are skipped, as it was waived."""
    if task.id not in change.dependents:
        read_dependents(change, [task])
    skipped = []
    for free in graph.release(change.dependents.pop(task.id), only_soft):
        if task.waived and not _has_something_to_follow(change, free):
            graph.skip(change, [free], "all that it depends on was skipped")
            free.waived = True
            skipped.append(free)
        elif free.status == TaskStatus.PENDING:
            make_ready(change, free, "its dependencies are done")
    return skipped


def read_dependents(change: Change, tasks: Sequence[Task]) -> None:
    change.dependents |= {task.id: [] for task in tasks}
    for edge, dependent in change.session.execute(_DEPENDENTS, {"ids": [t.id for t in tasks]}):
        change.dependents[edge.needs_id].append((edge, dependent))


def _follow(change: Change, task: Task, only_soft: bool = False) -> None:
    ended = [task]
    for one in ended:
        ended += release(change, one, only_soft)
        for feature in change.features:
            feature.task_ended(change, one)


def _has_something_to_follow(change: Change, task: Task) -> bool:
    found = exists().where(Dependency.task_id == task.id, Dependency.needs_id == Task.id)
    return bool(change.session.scalar(select(found.where(Dependency.soft | ~Task.waived))))
