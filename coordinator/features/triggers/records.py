"""A trigger's row and its job. A tenant's triggers all change under the lock of one scope."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime

from sqlalchemy import Select, exists, select, update
from sqlalchemy.orm import Session

from coordinator.access.principal import Principal
from coordinator.access.tokens import holder, holder_of
from coordinator.engine.core import decisions, jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.kinds import Kind, options
from coordinator.engine.lifecycle import transaction
from coordinator.features.notifications import outbox
from coordinator.features.triggers import plans, schedule
from coordinator.store.tables import (
    Decision,
    Delivery,
    Firing,
    Job,
    Label,
    Run,
    Scope,
    Trigger,
)
from coordinator.store.tables.deliveries import HAS_OPEN_PULL
from wavelease.api.decisions import UNANSWERED, Answer, ClassRules, DecisionClass, DecisionRequest
from wavelease.api.triggers import TriggerKind
from wavelease.base.text import cut, storable
from wavelease.errors import Code, WaveleaseError

SCOPE = "triggers"
FIRINGS_SHOWN = 100
SKIPPED, WAITING, REFUSED, STARTED = "skipped", "waiting", "refused", "started"
WATCHING = (TriggerKind.ISSUE_LABEL, TriggerKind.CI_FAILED)
IS_OPEN = Run.ended_at.is_(None) | exists().where(Delivery.run_key == Run.key, HAS_OPEN_PULL)


@contextmanager
def changing(
    backend: Backend, actor: str, tenant: str, id_: str
) -> Iterator[tuple[Change, Trigger]]:
    scope = Scope.id == transaction.scope_id(tenant, SCOPE)
    with transaction.changing(backend, actor, scope) as change:
        if (trigger := change.session.get(Trigger, id_)) is None:
            raise WaveleaseError(Code.NOT_FOUND, "The trigger has been removed.")
        yield change, trigger


def log(change: Change, trigger: Trigger, verb: str, more: str = "") -> None:
    change.record(None, f"trigger.{verb}", f"{verb} the trigger {trigger.name}{more}")


def wake(session: Session, trigger_id: str, at: datetime) -> None:
    """No later than then. A job that is under way is set again by its worker."""
    jobs.hurry(session, (Job.subject == trigger_id) & (Job.tries == 0) & (Job.due_at > at), at)


def with_runs(trigger: Trigger) -> Select[Firing, Run]:
    """The run is None if there was none, or it has been removed."""
    its_run = (Run.tenant == Firing.tenant) & (Run.idempotency_key == Firing.id)
    query = select(Firing, Run).outerjoin(Run, its_run).where(Firing.trigger_id == trigger.id)
    return query.order_by(Firing.at.desc())


def seen_by(trigger: Trigger) -> Select[Firing]:
    """Its firings, and those that have come to something for the removed triggers before it."""
    theirs = Trigger.is_removed & (Trigger.repository == trigger.repository)
    theirs &= (Trigger.tenant == trigger.tenant) & Firing.outcome.is_distinct_from(SKIPPED)
    return select(Firing).join(Trigger).where((Trigger.id == trigger.id) | theirs)


def give_up_waiting(session: Session, trigger_id: str, but: Collection[str], why: str) -> None:
    waiting = update(Firing).filter_by(trigger_id=trigger_id, outcome=WAITING)
    session.execute(
        waiting.where(Firing.key.not_in(but)).values(outcome=SKIPPED, why=why, inputs={})
    )


def open_run(session: Session, trigger: Trigger, issue: int | None) -> Run | None:
    """Of the issue, whichever trigger started it; or else of the trigger."""
    name, value = ("issue", str(issue)) if issue else ("trigger", trigger.name)
    query = select(Run).join(Label).where(Label.name == name, Label.value == value, IS_OPEN)
    query = query.where(Run.repository == trigger.repository) if issue else query
    return session.scalar(query.where(Run.tenant == trigger.tenant).limit(1))


def pause(change: Change, trigger: Trigger, why: str, tell: bool = True) -> None:
    if trigger.paused_because:
        return
    trigger.paused_because, trigger.next_at = cut(storable(why), 1_000), None
    log(change, trigger, "paused", f": {trigger.paused_because}")
    if tell:
        question = f"The trigger {trigger.name} is paused: {trigger.paused_because}. Resume it?"
        request = DecisionRequest(question=question, dedupe_key=trigger.id)
        decision = decisions.add(change, KIND, request, None)
        outbox.tell_those_named(change, plans.of(trigger).notify, decision)


def resume(change: Change, trigger: Trigger) -> None:
    trigger.paused_because, trigger.trouble, trigger.counts_from = None, None, change.now
    if trigger.tz and trigger.watches:
        trigger.next_at = schedule.next_time(trigger.watches, trigger.tz, change.now)
    log(change, trigger, "resumed")
    withdraw(change, trigger, "it was resumed")
    wake(change.session, trigger.id, change.now)


def withdraw(change: Change, trigger: Trigger, why: str) -> None:
    asked = select(Decision).filter_by(tenant=trigger.tenant, dedupe_key=trigger.id, kind=KIND.name)
    for decision in change.session.scalars(asked.where(Decision.status.in_(UNANSWERED))).all():
        decisions.retire(change, decision, why)


def is_its_keeper(principal: Principal, trigger: Trigger) -> bool:
    return principal.admin or holder(principal) == holder_of(trigger.created_by)


def require_its_keeper(principal: Principal, trigger: Trigger) -> None:
    """It acts with its creator's rights, which nobody else may borrow."""
    if not is_its_keeper(principal, trigger):
        message = (
            f"Only {trigger.created_by}, or an admin, may do that to the trigger {trigger.name}."
        )
        raise WaveleaseError(Code.FORBIDDEN, message, {"scope": "ownership", "required": "creator"})


def _check(session: Session, principal: Principal, decision: Decision, answer: Answer) -> None:
    if answer.option == "resume" and (trigger := session.get(Trigger, decision.dedupe_key)):
        require_its_keeper(principal, trigger)


def _apply(change: Change, decision: Decision, answer: Answer) -> None:
    trigger = change.session.get(Trigger, decision.dedupe_key)
    if trigger and trigger.paused_because and answer.option == "resume":
        resume(change, trigger)


_OPTIONS = options(resume="Resume it", leave="Leave it paused")
KIND = Kind(
    "trigger",
    DecisionClass.TRIGGER,
    ClassRules(answerers=["human"], options=_OPTIONS),
    _apply,
    _check,
    needs_an_answer=True,
)
