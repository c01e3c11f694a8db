"""Reads, answers, acknowledges and withdraws decisions. The policy worker applies the answers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from coordinator.access import clearance
from coordinator.access.principal import ATTEMPT, Capability, Principal
from coordinator.engine.core import decisions
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.kinds import Kind
from coordinator.engine.core.queries import find_to_mask, wrong_state
from coordinator.engine.decisions.weight import tasks_blocked
from coordinator.engine.lifecycle.transaction import changing
from coordinator.paging import Window
from coordinator.store.database import clock
from coordinator.store.tables import Decision, JobKind, Scope
from wavelease.api import decisions as api
from wavelease.api.decisions import (
    UNANSWERED,
    Answer,
    AnswerRequest,
    DecisionClass,
    DecisionStatus,
    ListedDecision,
    Severity,
)
from wavelease.api.report import Page
from wavelease.base.text import headline
from wavelease.errors import Code, WaveleaseError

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
        (
            ListedDecision(**dict(decisions.view(session, r, reader, now)), blocks=blocks[r.id])
            for r in rows
        ),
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
            raise WaveleaseError(Code.NOT_FOUND, _no_such(decision_id))
        return decisions.view(session, row, principal, clock(session))


def answer(
    backend: Backend, principal: Principal, decision_id: str, request: AnswerRequest
) -> api.Decision:
    principal.require(Capability.ANSWER)
    with changing_decision(backend, principal.actor, principal.tenant, decision_id) as (
        change,
        one,
    ):
        require_answerable(backend, change.session, principal, one, change.now)
        kind = backend.kinds[one.kind]
        one.answer = given = _checked(kind, one, request)
        kind.check(change.session, principal, one, given)
        words = [given.option, given.amount and f"by {given.amount:.10g}", given.text]
        said = headline(" ".join(word for word in words if word), 200)
        because = f", because: {headline(given.rationale, 200)}" if given.rationale else ""
        decisions.close(change, one, DecisionStatus.ANSWERED, f"was answered: {said}{because}")
        change.add_job(JobKind.APPLY, one.id, one.run, decisions.about(one))
        return decisions.view(change.session, one, principal, change.now)


def acknowledge(backend: Backend, principal: Principal, decision_id: str) -> api.Decision:
    """Tell others that someone is looking at it. It still needs its answer."""
    principal.require(Capability.ANSWER)
    with changing_decision(backend, principal.actor, principal.tenant, decision_id) as (
        change,
        one,
    ):
        principal.require_kind(one.answerers, f"acknowledge this {one.class_} decision")
        _require_cleared(change.session, principal, one)
        _require_unanswered(backend, one, change.now)
        if one.acknowledged_by != principal.actor:
            one.status, one.acknowledged_by = DecisionStatus.ACKNOWLEDGED, principal.actor
            decisions.log(change, one, "acknowledged", "was acknowledged")
        return decisions.view(change.session, one, principal, change.now)


def withdraw(backend: Backend, principal: Principal, decision_id: str) -> api.Decision:
    principal.require(Capability.ASK)
    with changing_decision(backend, principal.actor, principal.tenant, decision_id) as (
        change,
        one,
    ):
        if backend.kinds[one.kind].needs_an_answer:
            raise wrong_state(f"A {one.class_} decision cannot be withdrawn; it needs an answer.")
        if principal.actor not in (one.raised_by, one.run and one.run.submitted_by):
            message = "Only who raised a decision, or submitted its run, may withdraw it."
            detail = {"scope": "capability", "required": "raiser or submitter"}
            raise WaveleaseError(Code.FORBIDDEN, message, detail)
        if principal.kind != ATTEMPT:  # An agent has no clearance, but that of its own run.
            _require_cleared(change.session, principal, one)
        _require_unanswered(backend, one, change.now)
        decisions.close(change, one, DecisionStatus.WITHDRAWN, "was withdrawn")
        change.add_job(JobKind.APPLY, one.id, one.run, decisions.about(one))
        return decisions.view(change.session, one, principal, change.now)


@contextmanager
def changing_decision(
    backend: Backend, actor: str, tenant: str, decision_id: str
) -> Iterator[tuple[Change, Decision]]:
    scope = select(Decision.scope_id).filter_by(tenant=tenant, id=decision_id).scalar_subquery()
    with changing(backend, actor, Scope.id == scope, _no_such(decision_id)) as change:
        yield change, change.session.get_one(Decision, decision_id)


def require_answerable(
    backend: Backend, session: Session, principal: Principal, decision: Decision, now: datetime
) -> None:
    principal.require_kind(decision.answerers, f"answer this {decision.class_} decision")
    for feature in backend.features:
        feature.may_answer(principal, decision)
    _require_cleared(session, principal, decision)
    _require_unanswered(backend, decision, now)


def _require_cleared(session: Session, principal: Principal, decision: Decision) -> None:
    if about := decision.run or decision.initiative:
        clearance.require(session, principal, about)


def _require_unanswered(backend: Backend, decision: Decision, now: datetime) -> None:
    if decision.status not in UNANSWERED:
        message = f"{decision.id} was {decision.status} already, by {decision.closed_by}."
        raise WaveleaseError(Code.DECISION_CLOSED, message)
    expires = decision.due_at if backend.kinds[decision.kind].expired else None
    if expires and expires <= now:
        raise WaveleaseError(Code.DECISION_CLOSED, f"The approval {decision.id} has expired.")


def _checked(kind: Kind, decision: Decision, request: AnswerRequest) -> Answer:
    keys = [option.key for option in decision.options]
    option, text, rationale = (
        (words or "").strip() or None for words in (request.option, request.text, request.rationale)
    )
    if not keys and not text:
        option, text = None, option
    # A question's options are its asker's guesses, and the right answer may be none of them.
    in_words = not keys or decision.class_ == DecisionClass.QUESTION
    if option not in keys and not (in_words and text and option is None):
        choices = [*keys, *(["with text"] if in_words else [])]
        raise WaveleaseError(Code.INVALID_REQUEST, f"Answer {' or '.join(choices)}.")
    if request.amount and not (option and option == kind.takes_amount):
        raise WaveleaseError(Code.INVALID_REQUEST, "Only a budget's `extend` takes an amount.")
    return Answer(option=option, text=text, amount=request.amount, rationale=rationale)


def _no_such(decision_id: str) -> str:
    return f"There is no decision {decision_id!r}. `wavelease decisions` lists them."
