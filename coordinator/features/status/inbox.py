"""Shows decisions, the most urgent first."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from coordinator.access import clearance
from coordinator.access.loaders import find_to_mask, no_such_decision
from coordinator.access.principal import Capability, Principal
from coordinator.access.tokens import holder
from coordinator.engine.core.backend import Backend
from coordinator.features.status.weight import tasks_blocked
from coordinator.paging import Window
from coordinator.store.database import clock
from coordinator.store.statements import among
from coordinator.store.tables import Decision
from wavelease.api import decisions as api
from wavelease.api.decisions import UNANSWERED, DecisionStatus, ListedDecision, Severity
from wavelease.api.report import Page
from wavelease.errors import Code, WaveleaseError

_ONE_HIGHER = {Severity.LOW: Severity.NORMAL, Severity.NORMAL: Severity.HIGH}
_NEVER = datetime.max.replace(tzinfo=UTC)
_WEIGHTS = {severity: weight for weight, severity in enumerate(Severity)}


class Ranked(NamedTuple):
    id: str
    blocks: int
    overdue: bool
    order: tuple[bool, int, int, bool, datetime]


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
        page = window.slice([one for one in found if overdue in (None, one.overdue)])
        return Page(items=listed(session, principal, page.items), next=page.next)


def by_urgency(
    session: Session,
    reader: Principal,
    statuses: Sequence[DecisionStatus] = UNANSWERED,
    run_id: str | None = None,
    initiative: str | None = None,
) -> list[Ranked]:
    """It reads only what their order depends on, as there may be thousands."""
    which = [Decision.tenant == reader.tenant, Decision.status.in_(statuses)]
    which += [Decision.run_key == find_to_mask(session, reader, run_id).key] if run_id else []
    which += [Decision.initiative.has(name=initiative)] if initiative else []
    now, blocks = clock(session), tasks_blocked(session, *which, Decision.status.in_(UNANSWERED))
    columns = Decision.status, Decision.severity, Decision.pauses, Decision.due_at
    rows = session.execute(
        select(Decision.id, *columns).where(*which).order_by(Decision.created_at)
    )
    ranked = []
    for id_, status, severity, pauses, due_at in rows:
        overdue = status in UNANSWERED and (due_at or _NEVER) <= now
        weight = _WEIGHTS[_ONE_HIGHER.get(severity, severity) if overdue else severity]
        order = status not in UNANSWERED, -weight, -blocks[id_], not pauses, due_at or _NEVER
        ranked.append(Ranked(id_, blocks[id_], overdue, order))
    return sorted(ranked, key=lambda one: one.order)


def listed(session: Session, reader: Principal, ranked: Sequence[Ranked]) -> list[ListedDecision]:
    query = select(Decision).where(among(Decision.id, "ids"))
    query = query.options(joinedload(Decision.run), joinedload(Decision.task))
    found = session.scalars(query, {"ids": [one.id for one in ranked]}) if ranked else ()
    now, rows = clock(session), {row.id: row for row in found}
    return [
        ListedDecision(**dict(view(session, rows[one.id], reader, now)), blocks=one.blocks)
        for one in ranked
    ]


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
        shown.void_because = shown.void_because and clearance.MASKED
        shown.options, shown.context, shown.answer = [], {}, None
    elif decision.kind == "action" and not _is_a_member(reader, decision):
        shown.context = {k: v for k, v in shown.context.items() if k not in ("preview", "reason")}
    return shown


def _is_a_member(reader: Principal, decision: Decision) -> bool:
    return decision.initiative is not None and holder(reader) in decision.initiative.members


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
        void_because=decision.void_because,
        applied=decision.applied,
    )
