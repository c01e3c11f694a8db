"""Look-ups that several operations on runs share."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import Session, aliased

from coordinator.access import clearance
from coordinator.access.principal import Principal
from coordinator.engine.core.rules import OPEN_RUN
from coordinator.store.tables import Attempt, Dependency, Lease, Run, Task, Wait
from wavelease.api.report import Outcome, TaskStatus
from wavelease.errors import Code, WaveleaseError
from wavelease.git import refs

_Recheck = aliased(Task)
# A checker that has failed its work, and for which no fix cycle has been appended yet.
AWAITS_A_FIX = (Task.wait == Wait.FIX) & ~exists().where(
    _Recheck.recheck_of == Task.id, ~_Recheck.waived
)


def find_run(session: Session, principal: Principal, run_id: str) -> Run:
    """Refused above the principal's clearance."""
    clearance.require(session, principal, run := find_to_mask(session, principal, run_id))
    return run


def find_to_mask(session: Session, principal: Principal, run_id: str) -> Run:
    """For an operation that shows no content of a run that the principal may not see."""
    run = session.scalar(select(Run).filter_by(tenant=principal.tenant, run_id=run_id))
    if run is None:
        raise WaveleaseError(Code.NOT_FOUND, no_such_run(run_id))
    return run


def find_task(session: Session, run: Run, alias: str) -> Task:
    task = session.scalar(select(Task).filter_by(run_key=run.key, alias=alias))
    if task is None:
        raise WaveleaseError(Code.NOT_FOUND, f"Run {run.run_id} has no task {alias!r}.")
    return task


def no_such_run(run_id: str) -> str:
    return f"There is no run {run_id!r}. `wavelease runs` lists them."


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


def tasks_of(session: Session, run: Run, statuses: Sequence[TaskStatus]) -> Sequence[Task]:
    query = select(Task).where(Task.run_key == run.key, Task.status.in_(statuses))
    return session.scalars(query.order_by(Task.position)).all()


def leases_of(session: Session, run: Run) -> Sequence[Lease]:
    """Youngest first: those at the back of the line wake nobody when they leave it."""
    query = select(Lease).filter_by(run_key=run.key).order_by(Lease.ticket.desc())
    return session.scalars(query).all()


def recheck(session: Session, task: Task) -> Task | None:
    """The task that repeats this checker after a fix. One that was waived does not count."""
    return session.scalar(select(Task).filter_by(recheck_of=task.id, waived=False))


def queues_of(session: Session, run: Run) -> Sequence[str]:
    query = select(Task.queue).filter_by(run_key=run.key, status=TaskStatus.QUEUED)
    return session.scalars(query.distinct()).all()


def wrong_state(message: str) -> WaveleaseError:
    return WaveleaseError(Code.INVALID_RUN_STATE, message)


def last_with_work(session: Session, task: Task) -> Attempt | None:
    """The latest of its attempts that saved any."""
    saved = select(Attempt).where(Attempt.task_id == task.id, Attempt.commit.is_not(None))
    return session.scalar(saved.order_by(Attempt.number.desc()).limit(1)) if task.attempts else None


def saved_ref(attempt: Attempt) -> str | None:
    saved = attempt.commit is not None and attempt.outcome != Outcome.SUCCEEDED
    return refs.attempt(attempt.id) if saved else None


def open_runs_on_branch(session: Session, run: Run) -> list[Run]:
    if run.source is None:
        return []
    query = select(Run).filter_by(tenant=run.tenant, repository=run.repository)
    others = session.scalars(query.where(Run.status.in_(OPEN_RUN), Run.key != run.key))
    return [other for other in others if other.source and other.source.branch == run.source.branch]
