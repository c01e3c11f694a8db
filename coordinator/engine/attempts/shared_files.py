"""Tasks that have met on files that neither had leased take turns from then on."""

from sqlalchemy import exists, select

from coordinator.engine.core.change import Change
from coordinator.store.tables import Attempt, Lease, LeaseState, Task
from wavelease.base import paths


def take_turns(attempt: Attempt, files: list[str]) -> None:
    """With a lease from the start, the next attempt cannot meet another task there."""
    task, attempt.conflicted = attempt.task, True
    if task.spec.writes != []:
        files = paths.covered(files, task.run.options.shared)
    task.writes = paths.coarsened(task.writes + files)


def being_redone(change: Change, task: Task, changed: list[str]) -> list[str]:
    """The shared files among `changed` at which another task is having its turn."""
    if not (shared := paths.covered(changed, task.run.options.shared)):
        return []
    has_lost = exists().where(Attempt.task_id == Lease.task_id, Attempt.conflicted)
    held = select(Lease.paths).filter_by(scope_id=change.scope.id, state=LeaseState.HELD)
    theirs = change.session.scalars(held.where(Lease.owner != task.id, has_lost))
    return paths.covered(shared, (path for leased in theirs for path in leased))
