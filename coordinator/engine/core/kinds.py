"""A decision's kind, which owns its options, the check of its answer, its effect and its expiry."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from sqlalchemy.orm import Session

from coordinator.access.principal import Principal
from coordinator.engine.core.change import Change
from coordinator.store.tables import Decision
from wavelease.api.decisions import Answer, ClassRules, DecisionClass, Option

QUESTION = "question"
STOP = "Cancel the run"
APPROVAL_LASTS = timedelta(hours=24)


def _nothing(*_: object) -> None:
    pass


@dataclass(frozen=True)
class Kind:
    name: str
    """It is stored with each decision."""
    class_: str
    rules: ClassRules
    apply: Callable[[Change, Decision, Answer], None] = _nothing
    """By the policy worker, once. A decision that was withdrawn has an empty answer."""
    check: Callable[[Session, Principal, Decision, Answer], None] = _nothing
    """Raises for an answer that cannot stand."""
    expired: Callable[[Change, Decision], None] | None = None
    """If this is set, a decision is closed when it is due. Otherwise it is only overdue."""
    takes_amount: str | None = None
    """The option that does."""
    needs_an_answer: bool = False
    """Only Wavelease raises one, and nobody can withdraw it."""


def options(**labels: str) -> list[Option]:
    return [Option(key=key, label=label) for key, label in labels.items()]


def _ask_again(change: Change, decision: Decision) -> None:
    """What it was for still waits, and the next look at the run finds that."""
    if decision.run:
        change.review(decision.run)
        change.run_changed(decision.run)


approval = partial(
    Kind,
    class_=DecisionClass.APPROVAL,
    rules=ClassRules(
        answerers=["human"], due_in="24h", options=options(approve="Approve", reject="Reject")
    ),
    expired=_ask_again,
)
