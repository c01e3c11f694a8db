"""Finds the task that a person means, and refuses a run that cannot be steered."""

from collections.abc import Callable, Sequence

from sqlalchemy import select

from coordinator.access.loaders import find_task
from coordinator.access.principal import Principal
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import wrong_state
from coordinator.engine.rules.states import dispatch_of
from coordinator.features.fixes.authors import in_its_conversation
from coordinator.store.tables import Run, Task, Wait
from wavelease.api.report import TaskStatus
from wavelease.base.text import listed
from wavelease.errors import invalid

PAST_CHANGING = (TaskStatus.LANDING, TaskStatus.DONE)


def require_steerable(change: Change, principal: Principal, run: Run) -> None:
    if not dispatch_of(run.options).is_published:
        raise wrong_state(f"Run {run.run_id} is hosted. Say it to the agent that drives it.")
    if run.cancelling:
        raise wrong_state(f"Run {run.run_id} is being cancelled. Retry it when that has ended.")
    for feature in change.features:
        feature.may_extend(change, principal, run)


def named(change: Change, run: Run, alias: str) -> Task:
    """One that has had its turn stands for its latest follow-up, fix or re-check."""
    task = find_task(change.session, run, alias)
    while task.wait == Wait.FIX and (again := _recheck_of(change, task)):
        task = again
    if task.status in PAST_CHANGING:
        return [one for one in in_its_conversation(change.session, task) if not one.waived][-1]
    return task


def the_one(change: Change, run: Run, what: str, *fits: Callable[[Task], object]) -> Task:
    """Each further test is applied only while several tasks pass those before it."""
    found: Sequence[Task] = change.session.scalars(
        select(Task).filter_by(run_key=run.key, waived=False).order_by(Task.position)
    ).all()
    for number, fit in enumerate(fits):
        if number == 0 or len(found) > 1:
            found = [task for task in found if fit(task)] or (found if number else [])
    if not found:
        raise wrong_state(f"Run {run.run_id} has no task {what}.")
    if len(found) > 1:
        choices = listed(task.alias for task in found)
        raise invalid(f"Name the task {what}: {choices}.")
    return named(change, run, found[0].alias)


def _recheck_of(change: Change, checker: Task) -> Task | None:
    return change.session.scalar(select(Task).filter_by(recheck_of=checker.id, waived=False))
