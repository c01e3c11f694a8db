"""Starts, ends, lists and shows sessions."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from coordinator.access import locating
from coordinator.access.principal import ATTEMPT, Capability, Principal
from coordinator.access.tokens import holder
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.queries import wrong_state
from coordinator.features.telemetry import bodies, from_runs, records, subjects
from coordinator.features.telemetry.subjects import Subject
from coordinator.store.columns import new_id
from coordinator.store.database import clock
from coordinator.store.tables import Attempt, LoggedSession, Record, Run
from wavelease.api.telemetry import SessionEnd, SessionReport, SessionStart, Status


@dataclass(frozen=True)
class Filter:
    limit: int = 10
    status: Status | None = None
    parent: str | None = None
    user: str | None = None
    before: datetime | None = None
    implicit: bool = False
    """Those too that only hold a walkthrough."""


def start(
    backend: Backend, principal: Principal, request: SessionStart, repo: str | None = None
) -> SessionReport:
    principal.require(Capability.LEARN)
    repository = locating.identity(backend, repo) if repo and principal.kind != ATTEMPT else None
    with backend.database.write() as session:
        return report(session, subjects.of_logged(begin(session, principal, request, repository)))


def begin(
    session: Session, principal: Principal, request: SessionStart, repository: str | None = None
) -> LoggedSession:
    """One that an attempt starts is below that attempt, and is its run's user's."""
    is_attempt, now = principal.kind == ATTEMPT, clock(session)
    named = request.parent_session_id or (principal.name if is_attempt else None)
    parent = subjects.find(session, principal, named) if named else None
    row = LoggedSession(
        tenant=principal.tenant,
        id=new_id("ses"),
        parent=parent and parent.key,
        run_key=parent and parent.run_key,
        attempt_id=principal.name if is_attempt else None,
        user=parent.user if parent and is_attempt else holder(principal),
        repository=repository or (parent and parent.repository),
        start=request.model_copy(update={"parent_session_id": parent and parent.id}),
        implicit=False,
        status="in_progress",
        started_at=now,
        active_at=now,
    )
    session.add(row)
    session.flush()
    return row


def end(
    backend: Backend, principal: Principal, session_id: str, request: SessionEnd
) -> SessionReport:
    with subjects.writing(backend, principal, session_id) as (session, subject):
        if not isinstance(row := subject.row, LoggedSession):
            raise wrong_state(f"Session {session_id} is the fleet's, and ends by itself.")
        row.status, row.ended_at = request.status, row.active_at
        row.input_tokens = max(row.input_tokens, request.total_input_tokens)
        row.output_tokens = max(row.output_tokens, request.total_output_tokens)
        row.tokens = max(row.tokens, row.input_tokens + row.output_tokens)
        row.final_result = request.final_result or row.final_result
        return report(session, subject)


def list_sessions(backend: Backend, principal: Principal, wanted: Filter) -> list[SessionReport]:
    principal.require(Capability.LEARN)
    with backend.database.read() as session:
        return [report(session, one) for one in newest(session, principal, wanted)]


def newest(session: Session, principal: Principal, wanted: Filter) -> list[Subject]:
    if principal.kind == ATTEMPT and wanted.parent is None:
        return [subjects.find(session, principal, principal.name)]
    parent = subjects.find(session, principal, wanted.parent) if wanted.parent else None
    query = select(LoggedSession).filter_by(tenant=principal.tenant, parent=parent and parent.key)
    given = {"status": wanted.status, "user": wanted.user}
    query = query.filter_by(**{name: value for name, value in given.items() if value})
    query = query if wanted.implicit else query.filter_by(implicit=False)
    query = query.where(LoggedSession.started_at < wanted.before) if wanted.before else query
    query = query.order_by(LoggedSession.started_at.desc()).limit(wanted.limit)
    found = list(map(subjects.of_logged, session.scalars(query)))
    narrowed = wanted.status, wanted.user, wanted.before, wanted.limit
    if parent is None:
        found += from_runs.runs(session, principal, *narrowed)
    elif isinstance(parent.row, Run) and wanted.user in (None, parent.user):
        found += from_runs.attempts(session, parent.row, wanted.status, wanted.before, wanted.limit)
    return sorted(found, key=_started, reverse=True)[: wanted.limit]


def report(session: Session, subject: Subject) -> SessionReport:
    row, kind = subject.row, records.KINDS[bodies.Iteration]
    logged = select(func.count()).where(Record.session == subject.key, Record.kind == kind)
    shared = {
        "id": subject.id,
        "user": subject.user,
        "started": _started(subject),
        "ended": row.ended_at,
        "duration": round(
            ((row.ended_at or clock(session)) - _started(subject)).total_seconds(), 1
        ),
    }
    if isinstance(row, LoggedSession):
        own = _facts(row)
    else:
        own = from_runs.of_run(session, row) if isinstance(row, Run) else from_runs.of_attempt(row)
    made = SessionReport.model_validate(shared | own)
    made.iterations += session.scalar(logged) or 0
    return made


def _facts(row: LoggedSession) -> dict[str, object]:
    return {
        "kind": "logged",
        "parent": row.start.parent_session_id,
        "worktree": row.start.worktree_name,
        "ticket": row.start.ticket_id,
        "title": row.start.ticket_title,
        "branch": row.start.branch_name,
        "status": row.status,
        "iterations": 0,
        "tokens": row.tokens,
        "input_tokens": row.input_tokens,
        "output_tokens": row.output_tokens,
        "final_result": row.final_result or None,
    }


def _started(subject: Subject) -> datetime:
    row = subject.row
    return row.started_at if isinstance(row, LoggedSession | Attempt) else row.created_at
