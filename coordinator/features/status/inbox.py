"""Shows decisions, the most urgent first."""

from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from coordinator.access import clearance
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.queries import find_to_mask, no_such_decision
from coordinator.features.status.weight import tasks_blocked
from coordinator.paging import Window
from coordinator.store.database import clock
from coordinator.store.tables import Decision
from wavelease.api import decisions as api
from wavelease.api.decisions import UNANSWERED, DecisionStatus, ListedDecision, Severity
from wavelease.api.report import Page
from wavelease.errors import Code, WaveleaseError

_ONE_HIGHER = {Severity.LOW: Severity.NORMAL, Severity.NORMAL: Severity.HIGH}
_NEVER = datetime.max.replace(tzinfo=UTC)


def list_decisions(
    backend: Backend,
    principal: Principal,
    run_id: str | None,
    statuses: Sequence[DecisionStatus],
    window: Window,
    overdue: bool | None = None,
    initiative: str | None = None,
) -> Page[ListedDecision]:
    principal.require(Capability.READ_SUMMARIES)
    with backend.database.read() as session:
        found = by_urgency(session, principal, statuses or UNANSWERED, run_id, initiative)
        return window.slice([one for one in found if overdue in (None, one.overdue)])


def by_urgency(
    session: Session,
    reader: Principal,
    statuses: Sequence[DecisionStatus] = UNANSWERED,
    run_id: str | None = None,
    initiative: str | None = None,
) -> list[ListedDecision]:
    query = select(Decision).where(Decision.tenant == reader.tenant, Decision.status.in_(statuses))
    query = query.filter_by(run_key=find_to_mask(session, reader, run_id).key) if run_id else query
    query = query.where(Decision.initiative.has(name=initiative)) if initiative else query
    rows = session.scalars(query.options(joinedload(Decision.run), joinedload(Decision.task))).all()
    now, pausing = clock(session), {row.id for row in rows if row.pauses}
    blocks = tasks_blocked(session, (row for row in rows if row.status in UNANSWERED))
    return sorted(
        (ListedDecision(**dict(view(session, r, reader, now)), blocks=blocks[r.id]) for r in rows),
        key=lambda one: (
            one.status not in UNANSWERED,
            -list(Severity).index(one.effective_severity),
            -one.blocks,
            one.decision_id not in pausing,
            one.due_at or _NEVER,
            one.created_at,
        ),
    )


def get(backend: Backend, principal: Principal, decision_id: str) -> api.Decision:
    principal.require(Capability.READ_SUMMARIES)
    with backend.database.read() as session:
        row = session.scalar(select(Decision).filter_by(tenant=principal.tenant, id=decision_id))
        if row is None:
            raise WaveleaseError(Code.NOT_FOUND, no_such_decision(decision_id))
        return view(session, row, principal, clock(session))


def view(session: Session, decision: Decision, reader: Principal, now: datetime) -> api.Decision:
    shown = _view(decision, reader, now)
    if not clearance.sees(session, reader, decision.run or decision.initiative):
        shown.masked, shown.question = True, clearance.MASKED
        shown.options, shown.context, shown.answer = [], {}, None
    return shown


def _view(decision: Decision, reader: Principal, now: datetime) -> api.Decision:
    overdue = bool(decision.status in UNANSWERED and decision.due_at and decision.due_at <= now)
    evidence = decision.evidence if reader.can(Capability.READ_CONTENT) else {}
    severity = decision.severity
    return api.Decision(
        decision_id=decision.id,
        class_=decision.class_,
        status=decision.status,
        question=decision.question,
        options=decision.options,
        context=decision.context | evidence,
        severity=severity,
        effective_severity=_ONE_HIGHER.get(severity, severity) if overdue else severity,
        overdue=overdue,
        answerers=decision.answerers,
        initiative=decision.initiative.name if decision.initiative else None,
        run_id=decision.run.run_id if decision.run else None,
        task=decision.task.alias if decision.task else None,
        raised_by=decision.raised_by,
        created_at=decision.created_at,
        due_at=decision.due_at,
        acknowledged_by=decision.acknowledged_by,
        answer=decision.answer,
        closed_by=decision.closed_by,
        closed_at=decision.closed_at,
        applied=decision.applied,
    )
