"""Look-ups that several operations on runs share."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import Session, aliased

from coordinator.engine.rules.states import OPEN_RUN
from coordinator.store.tables import Attempt, Dependency, Lease, Run, Task, Wait
from wavelease.api.caveats import set_aside_in_words
from wavelease.api.report import Outcome, TaskStatus
from wavelease.errors import Code, WaveleaseError
from wavelease.git import refs

_Recheck = aliased(Task)
# A checker that has failed its work, and for which no fix cycle has been appended yet.
AWAITS_A_FIX = (Task.wait == Wait.FIX) & ~exists().where(
    _Recheck.recheck_of == Task.id, ~_Recheck.waived
)


def downstream(session: Session, task: Task) -> Sequence[Task]:
    """Every task that still needs this one to be done, however indirectly."""
    needing = select(Dependency.task_id).filter_by(soft=False, met=False)
    below = needing.filter_by(needs_id=task.id).cte(recursive=True)
    below = below.union(needing.where(Dependency.needs_id == below.c.task_id))
    query = select(Task).join(below, below.c.task_id == Task.id)
    return session.scalars(query.order_by(Task.wave, Task.position)).all()


def live_attempt(session: Session, task: Task) -> Attempt:
    return session.scalars(select(Attempt).filter_by(task_id=task.id, number=task.attempts)).one()


def has_task(
    session: Session, run: Run, statuses: Sequence[TaskStatus], *where: ColumnElement[bool]
) -> bool:
    found = exists().where(Task.run_key == run.key, Task.status.in_(statuses), *where)
    return bool(session.scalar(select(found)))


def tasks_of(
    session: Session, run: Run, statuses: Sequence[TaskStatus], *where: ColumnElement[bool]
) -> Sequence[Task]:
    query = select(Task).where(Task.run_key == run.key, Task.status.in_(statuses), *where)
    return session.scalars(query.order_by(Task.position)).all()


def leases_of(session: Session, run: Run) -> Sequence[Lease]:
    """Youngest first: those at the back of the line wake nobody when they leave it."""
    query = select(Lease).filter_by(run_key=run.key).order_by(Lease.ticket.desc())
    return session.scalars(query).all()


def wrong_state(message: str) -> WaveleaseError:
    return WaveleaseError(Code.INVALID_RUN_STATE, message)


def attempts_of(session: Session, task: Task) -> Sequence[Attempt]:
    """The oldest first."""
    query = select(Attempt).filter_by(task_id=task.id).order_by(Attempt.number)
    return session.scalars(query).all() if task.attempts else []


def set_aside_in(session: Session, run: Run) -> list[tuple[str, str]]:
    """Each done task that wrote files which did not land, and those files in words."""
    query = select(Task.alias, Task.set_aside).filter_by(run_key=run.key, status=TaskStatus.DONE)
    rows = session.execute(query.where(Task.set_aside.is_not(None)).order_by(Task.position))
    return [(alias, set_aside_in_words(files or [])) for alias, files in rows]


def saved_ref(attempt: Attempt) -> str | None:
    saved = attempt.commit is not None and attempt.outcome != Outcome.SUCCEEDED
    return refs.attempt(attempt.id) if saved else None


def open_runs_on_branch(session: Session, run: Run) -> list[Run]:
    if run.source is None:
        return []
    query = select(Run).filter_by(tenant=run.tenant, repository=run.repository)
    others = session.scalars(query.where(Run.status.in_(OPEN_RUN), Run.key != run.key))
    return [other for other in others if other.source and other.source.branch == run.source.branch]
