"""Raises, answers, acknowledges and withdraws decisions. The policy worker applies the answers."""

from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from sqlalchemy.orm import Session

from coordinator.access import clearance
from coordinator.access.loaders import find_task
from coordinator.access.principal import ATTEMPT, Capability, Principal
from coordinator.engine.core import decisions
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.kinds import Kind
from coordinator.engine.core.queries import wrong_state
from coordinator.engine.lifecycle.transaction import (
    changing,
    changing_decision,
    changing_own_attempt,
    changing_run,
    ensure_scope,
)
from coordinator.features.policy import asking
from coordinator.features.status import inbox
from coordinator.store.database import clock
from coordinator.store.tables import Decision, JobKind, Scope
from wavelease.api import decisions as api
from wavelease.api.decisions import (
    UNANSWERED,
    Answer,
    AnswerRequest,
    DecisionClass,
    DecisionRequest,
    DecisionStatus,
)
from wavelease.base.text import headline
from wavelease.errors import Code, WaveleaseError, invalid

# Decisions that belong to no run are changed under this scope's lock.
_NO_RUN = "decisions without a run"


def ask(backend: Backend, principal: Principal, request: DecisionRequest) -> api.Decision:
    principal.require(Capability.ASK)
    if principal.kind == ATTEMPT:
        with changing_own_attempt(backend, principal) as (change, attempt):
            return _shown(change, principal, asking.ask_as_agent(change, attempt, request))
    if request.run_id:
        with changing_run(backend, principal, request.run_id) as (change, run):
            task = find_task(change.session, run, request.task) if request.task else None
            return _shown(change, principal, asking.raise_once(change, request, run, task))
    if request.task:
        raise invalid("`task` needs a `run_id`.")
    scope = Scope.id == ensure_scope(backend, principal.tenant, _NO_RUN)
    with changing(backend, principal.actor, scope) as change:
        return _shown(change, principal, asking.raise_once(change, request, None, None))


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
        given = _checked(kind, one, request)
        kind.check(change.session, principal, one, given)
        words = [given.option, given.amount and f"by {given.amount:.10g}", given.text]
        said = headline(" ".join(word for word in words if word), 200)
        because = f", because: {headline(given.rationale, 200)}" if given.rationale else ""
        decisions.close(change, one, DecisionStatus.ANSWERED, f"was answered: {said}{because}")
        one.answer = given
        change.add_job(JobKind.APPLY, one.id, one.run, decisions.about(one))
        return _shown(change, principal, one)


def acknowledge(backend: Backend, principal: Principal, decision_id: str) -> api.Decision:
    """Tell others that someone is looking at it. It still needs its answer."""
    principal.require(Capability.ANSWER)
    with changing_decision(backend, principal.actor, principal.tenant, decision_id) as (
        change,
        one,
    ):
        principal.require_kind(one.answerers, f"acknowledge this {one.class_} decision")
        _require_open_to(backend, change.session, principal, one, change.now)
        if one.acknowledged_by != principal.actor:
            one.status, one.acknowledged_by = DecisionStatus.ACKNOWLEDGED, principal.actor
            decisions.log(change, one, "acknowledged", "was acknowledged")
        return _shown(change, principal, one)


def withdraw(backend: Backend, principal: Principal, decision_id: str) -> api.Decision:
    principal.require(Capability.ASK)
    with changing_decision(backend, principal.actor, principal.tenant, decision_id) as (
        change,
        one,
    ):
        if backend.kinds[one.kind].needs_an_answer:
            raise wrong_state(f"A {one.class_} decision cannot be withdrawn; it needs an answer.")
        if not _is_theirs(principal, one):
            message = "Only who raised a decision, or submitted its run, may withdraw it."
            detail = {"scope": "capability", "required": "raiser or submitter"}
            raise WaveleaseError(Code.FORBIDDEN, message, detail)
        _require_open_to(backend, change.session, principal, one, change.now)
        decisions.close(change, one, DecisionStatus.WITHDRAWN, "was withdrawn")
        change.add_job(JobKind.APPLY, one.id, one.run, decisions.about(one))
        return _shown(change, principal, one)


class Offer(NamedTuple):
    """What a person could do about a decision, without being refused."""

    options: list[str]
    refusal: str | None
    """Why they can give no answer at all."""
    may_withdraw: bool


def offer(backend: Backend, principal: Principal, decision_id: str) -> Offer:
    with backend.database.read() as session, session.no_autoflush:  # A check may mark its row.
        if (one := session.get(Decision, decision_id)) is None:
            return Offer([], "It has been removed.", may_withdraw=False)
        kind, is_theirs = backend.kinds[one.kind], _is_theirs(principal, one)
        may_withdraw, options = is_theirs and not kind.needs_an_answer, []
        try:
            require_answerable(backend, session, principal, one, clock(session))
        except WaveleaseError as error:
            return Offer([], str(error), may_withdraw and error.code == Code.FORBIDDEN)
        for option in one.options:
            least = 1 if one.context.get("dimension") == "tokens" else 0.01
            with suppress(WaveleaseError):
                tried = Answer(option=option.key, text=None, amount=least, rationale="some")
                kind.check(session, principal, one, tried)
                options.append(option.key)
        session.expunge_all()
        return Offer(options, None, may_withdraw)


def _is_theirs(principal: Principal, decision: Decision) -> bool:
    return principal.actor in (decision.raised_by, decision.run and decision.run.submitted_by)


def require_answerable(
    backend: Backend, session: Session, principal: Principal, decision: Decision, now: datetime
) -> None:
    principal.require_kind(decision.answerers, f"answer this {decision.class_} decision")
    for feature in backend.features:
        feature.may_answer(principal, decision)
    _require_open_to(backend, session, principal, decision, now)


def _require_open_to(
    backend: Backend, session: Session, principal: Principal, decision: Decision, now: datetime
) -> None:
    """Every change to a decision passes here. An agent has no clearance but its own run's."""
    if principal.kind != ATTEMPT and (about := decision.run or decision.initiative):
        clearance.require(session, principal, about)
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
        raise invalid(f"Answer {' or '.join(choices)}.")
    if request.amount and not (option and option == kind.takes_amount):
        raise invalid("Only a budget's `extend` takes an amount.")
    return Answer(option=option, text=text, amount=request.amount, rationale=rationale)


def _shown(change: Change, principal: Principal, decision: Decision) -> api.Decision:
    return inbox.view(change.session, decision, principal, change.now)
