"""An agent's walk through an application. It names no session, so it joins its caller's."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access.principal import ATTEMPT, Capability, Principal
from coordinator.access.tokens import holder
from coordinator.engine.core.backend import Backend
from coordinator.features.telemetry import bodies, records, sessions, subjects
from coordinator.features.telemetry.files import records as files
from coordinator.features.telemetry.subjects import Subject
from coordinator.store.tables import LoggedSession
from wavelease.api.telemetry import File, SessionStart, Upload
from wavelease.base.text import headline
from wavelease.errors import invalid


def start(backend: Backend, principal: Principal, request: bodies.WalkthroughStart) -> int:
    principal.require(Capability.LEARN)
    with backend.database.write() as session:
        subject = _callers_session(session, principal, request)
        return records.append(session, subject, bodies.Walkthrough(**dict(request)))


def log_action(backend: Backend, principal: Principal, action: bodies.Action) -> int:
    changing = records.changing(backend, principal, bodies.Walkthrough, action.walkthrough_id)
    with changing as (session, subject, _):
        return records.append(session, subject, action)


def add_screenshot(
    backend: Backend, principal: Principal, walkthrough: int, action: int | None, upload: Upload
) -> File:
    with records.changing(backend, principal, bodies.Walkthrough, walkthrough) as (_, subject, _):
        pass
    if action is not None:
        with records.changing(backend, principal, bodies.Action, action) as (_, _, record):
            if record.body["walkthrough_id"] != walkthrough:
                message = f"Action {action} is not part of walkthrough {walkthrough}."
                raise invalid(message)
    about = files.About(action or walkthrough, must_be_image=True)
    return files.add(backend, principal, subject.key, upload, about)


def end(
    backend: Backend, principal: Principal, walkthrough: int, request: bodies.WalkthroughEnd
) -> None:
    changing = records.changing(backend, principal, bodies.Walkthrough, walkthrough)
    with changing as (_, subject, record):
        record.body = record.body | {"end": request.model_dump(mode="json")}
        if isinstance(row := subject.row, LoggedSession) and row.implicit:
            row.status = "failed" if request.status == "fail" else "completed"
            row.ended_at = row.active_at


def _callers_session(
    session: Session, principal: Principal, request: bodies.WalkthroughStart
) -> Subject:
    """Its attempt, or its latest session that is in progress; or else one for this alone."""
    if principal.kind == ATTEMPT:
        return subjects.find(session, principal, principal.name)
    query = select(LoggedSession).filter_by(
        tenant=principal.tenant,
        user=holder(principal),
        status="in_progress",
        implicit=False,
        attempt_id=None,
    )
    row = session.scalar(query.order_by(LoggedSession.active_at.desc()).limit(1))
    if row is None:
        name = request.app_name or headline(request.url) or "walkthrough"
        start = SessionStart(worktree_name=name, ticket_title=request.scenario)
        row = sessions.begin(session, principal, start)
        row.implicit = True
    return subjects.of_logged(row)
