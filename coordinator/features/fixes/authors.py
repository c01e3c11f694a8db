"""Has a later task go on in the conversation that wrote the work."""

from collections.abc import Sequence

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from coordinator.engine.core.change import Change
from coordinator.engine.lifecycle.new_tasks import respecify
from coordinator.engine.rules.states import IDLE, LIVE
from coordinator.features.agents.conversations import key_of
from coordinator.store.tables import Task
from wavelease.plan.briefs import brief


def in_its_conversation(session: Session, task: Task) -> Sequence[Task]:
    """The oldest first."""
    key, its_run = key_of(task), select(Task).filter_by(run_key=task.run_key)
    query = its_run.where(or_(Task.id == key, Task.continues == key)).order_by(Task.position)
    return session.scalars(query).all()


def go_back_to_the_author(change: Change, fix: Task, checked: Sequence[Task]) -> None:
    """Where one conversation wrote it all, is not busy, and the plan names no other fixer."""
    models = [task for task in checked if not task.spec.run]
    if fix.spec.run or len(set(map(key_of, models))) != 1:
        return
    turns, named = in_its_conversation(change.session, models[0]), fix.run.options.fix
    is_busy = any(task.status in (*IDLE, *LIVE) for task in turns)
    if not is_busy and not (named and named.agent != turns[0].spec.agent):
        go_on_from(change, fix, turns[-1])


def go_on_from(change: Change, task: Task, earlier: Task) -> None:
    """Only the harness that had a conversation can resume it."""
    task.continues = key_of(earlier)
    if earlier.harness and not (task.spec.run or brief(task.run.options, task.spec).harness):
        respecify(change, task, task.spec.model_copy(update={"harness": earlier.harness}))
