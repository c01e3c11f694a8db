"""Asks a person about what stands in a delivery's way, where waiting has not cured it.

The run is not paused, so its looks go on, and the question is withdrawn if the cause goes away.
"""

from datetime import timedelta

from sqlalchemy.orm import Session

from coordinator.access.principal import Principal
from coordinator.engine.core import decisions
from coordinator.engine.core.change import Change
from coordinator.engine.core.kinds import STOP, Kind, options
from coordinator.engine.lifecycle import steering
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.features.delivery.state import records
from coordinator.features.delivery.state.messages import Obstacle, Waits
from coordinator.store.tables import Decision, Delivery
from wavelease.api.decisions import UNANSWERED, Answer, ClassRules, DecisionClass, DecisionRequest
from wavelease.api.delivery import Stage
from wavelease.api.report import TokenKind
from wavelease.base.text import cut, storable

# For a forge to start a commit's checks, or to stop blocking its merge.
PATIENCE = timedelta(minutes=10)
REFUSED = "refused"
"""The one obstacle that no look can find gone, so it stays until a person has it tried again."""
_GO_ON = "go_on"


def against_merging(cause: str, reason: str, now: bool = True) -> Waits:
    question = f"It cannot be merged: {reason}. Put that right and try again, or stop?"
    return Waits(reason, for_a_person=True, obstacle=Obstacle(cause, question if now else None))


def forget_refusal(change: Change, delivery: Delivery) -> None:
    if delivery.obstacle == REFUSED:
        follow(change, delivery, None)


def follow(change: Change, delivery: Delivery, obstacle: Obstacle | None) -> None:
    """After each look."""
    run = delivery.run
    obstacle = obstacle if run.status in OPEN_RUN and not run.cancelling else None
    if obstacle is None and delivery.obstacle is None:
        return
    was_clear, delivery.obstacle = delivery.obstacle is None, obstacle.cause if obstacle else None
    key = f"{delivery.obstacle} {delivery.head}"
    asked = [one for one in decisions.pending(change, run) if one.kind == KIND.name]
    for decision in asked:
        if decision.dedupe_key != key and decision.status in UNANSWERED:
            decisions.retire(change, decision, "that no longer stands in its way")
    if obstacle and was_clear and delivery.stage == Stage.QUEUED:
        records.wake_queue(change, delivery)
    if obstacle:
        records.give_up_turn(change, delivery)
    if obstacle and obstacle.question and all(one.applied for one in asked):
        offered = [o for o in KIND.rules.options if o.key != _GO_ON or obstacle.may_be_excused]
        question = cut(storable(obstacle.question), 4_000)
        request = DecisionRequest(question=question, options=offered, dedupe_key=key)
        decisions.add(change, KIND, request, run).context = {"commit": delivery.head}


def _check(_: Session, principal: Principal, __: Decision, answer: Answer) -> None:
    if answer.option == _GO_ON:
        principal.require_kind([TokenKind.HUMAN], "go on without a check")


def _apply(change: Change, decision: Decision, answer: Answer) -> None:
    if answer.option == "stop":
        steering.stop_as_answered(change, decision)
        return
    delivery = change.session.get_one(Delivery, decision.run_key)
    delivery.version, delivery.restarts, delivery.aside_until = delivery.version + 1, 0, None
    forget_refusal(change, delivery)
    if answer.option != _GO_ON:
        delivery.moved_at = change.now
    elif decision.context["commit"] in delivery.commits:
        delivery.excused = delivery.commits[0]


_OPTIONS = options(retry="Try again", go_on="Go on without those checks", stop=STOP)
KIND = Kind(
    "delivery",
    DecisionClass.DELIVERY,
    ClassRules(options=_OPTIONS),
    _apply,
    _check,
    needs_an_answer=True,
)
