"""Finds the logged session, run or attempt that a session id names, if the caller may have it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access import clearance
from coordinator.access.principal import ATTEMPT, Capability, Principal
from coordinator.access.tokens import holder, holder_of
from coordinator.engine.core.backend import Backend
from coordinator.store.database import clock
from coordinator.store.tables import Attempt, LoggedSession, Run
from wavelease.errors import Code, WaveleaseError


@dataclass(frozen=True)
class Subject:
    row: LoggedSession | Run | Attempt
    key: str
    id: str
    """As callers name it, which differs from the key for a run."""
    user: str
    repository: str | None
    run_key: str | None
    attempt_id: str | None

    @property
    def columns(self) -> dict[str, str | None]:
        """Those that put a record or a file into it."""
        return {
            "tenant": self.row.tenant,
            "session": self.key,
            "logged_id": self.key if isinstance(self.row, LoggedSession) else None,
            "run_key": self.run_key,
        }


def of_logged(row: LoggedSession) -> Subject:
    return Subject(row, row.id, row.id, row.user, row.repository, row.run_key, row.attempt_id)


def of_run(run: Run) -> Subject:
    user = holder_of(run.submitted_by)
    return Subject(run, run.key, run.run_id, user, place_of(run), run.key, None)


def of_attempt(attempt: Attempt) -> Subject:
    run = of_run(attempt.task.run)
    return Subject(attempt, attempt.id, attempt.id, run.user, run.repository, run.key, attempt.id)


def place_of(run: Run) -> str:
    """Where what it learns holds. A run with no repository must not teach all the others."""
    return run.repository or f"workspace {run.options.workspace or run.run_id}"


def find(session: Session, principal: Principal, session_id: str) -> Subject:
    principal.require(Capability.LEARN)
    run = select(Run.key).filter_by(tenant=principal.tenant, run_id=session_id)
    subject = by_key(session, principal, session_id)
    if subject is None and (key := session.scalar(run)):
        subject = by_key(session, principal, key)
    if subject is None:
        message = f"There is no session {session_id!r}. list_sessions shows them."
        raise WaveleaseError(Code.NOT_FOUND, message)
    return subject


def by_key(session: Session, principal: Principal, key: str) -> Subject | None:
    """An attempt has only its own, and those that it has started."""
    if logged := session.get(LoggedSession, key):
        subject = of_logged(logged)
    elif attempt := session.get(Attempt, key):
        subject = of_attempt(attempt)
    elif run := session.get(Run, key):
        subject = of_run(run)
    else:
        return None
    is_anothers = principal.kind == ATTEMPT and subject.attempt_id != principal.name
    if is_anothers or subject.row.tenant != principal.tenant:
        return None
    return subject if is_seen(session, principal, subject) else None


def is_seen(session: Session, principal: Principal, subject: Subject) -> bool:
    run = session.get(Run, subject.run_key) if subject.run_key else None
    return clearance.sees(session, principal, run)


def writable(session: Session, principal: Principal, session_id: str) -> Subject:
    subject = find(session, principal, session_id)
    if principal.kind != ATTEMPT and not principal.admin and subject.user != holder(principal):
        message = f"Session {subject.id} is {subject.user}'s. Start one of your own below it."
        raise WaveleaseError(Code.FORBIDDEN, message, {"scope": "session", "required": "its user"})
    return subject


@contextmanager
def writing(
    backend: Backend, principal: Principal, session_id: str
) -> Iterator[tuple[Session, Subject]]:
    """A logged session is locked meanwhile, so that its counts lose nothing."""
    with backend.database.write() as session:
        subject = writable(session, principal, session_id)
        if isinstance(subject.row, LoggedSession):
            session.refresh(subject.row, with_for_update={"key_share": True})
            subject.row.active_at = clock(session)
        yield session, subject
