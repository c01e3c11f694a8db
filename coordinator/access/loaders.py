"""Finds what a caller names, within its tenant and its clearance."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access import clearance
from coordinator.access.principal import Capability, Principal
from coordinator.store.connections import Connections
from coordinator.store.tables import Attempt, Run, Task
from wavelease.errors import Code, WaveleaseError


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


@contextmanager
def reading_run(
    backend: Connections, principal: Principal, run_id: str, content: bool = False
) -> Iterator[tuple[Session, Run]]:
    """For `content`, it is refused above the principal's clearance. Otherwise the caller masks."""
    principal.require(Capability.READ_CONTENT if content else Capability.READ_SUMMARIES)
    with backend.database.read() as session:
        yield session, (find_run if content else find_to_mask)(session, principal, run_id)


def find_attempt(session: Session, worker: Principal, id_: str, lock: bool = False) -> Attempt:
    worker.require(Capability.WORK)
    query = select(Attempt).filter_by(tenant=worker.tenant, id=id_)
    if (attempt := session.scalar(query.with_for_update() if lock else query)) is None:
        raise WaveleaseError(Code.NOT_FOUND, no_such("attempt", id_))
    clearance.require(session, worker, attempt.task.run)
    return attempt


def no_such(kind: str, id_: str) -> str:
    return f"There is no {kind} {id_!r}."


def find_task(session: Session, run: Run, alias: str) -> Task:
    task = session.scalar(select(Task).filter_by(run_key=run.key, alias=alias))
    if task is None:
        raise WaveleaseError(Code.NOT_FOUND, f"Run {run.run_id} has no task {alias!r}.")
    return task


def no_such_run(run_id: str) -> str:
    return f"There is no run {run_id!r}. `wavelease runs` lists them."


def no_such_decision(id_: str) -> str:
    return f"There is no decision {id_!r}. `wavelease decisions` lists them."
