"""Decisions that callers raise: a question, whose answer is passed on, and a plain approval."""

from dataclasses import replace

from coordinator.engine.core import kinds
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.kinds import Kind
from coordinator.engine.lifecycle import progress
from coordinator.store.tables import Decision, Wait
from wavelease.api.decisions import Answer, ClassRules, DecisionClass
from wavelease.base.text import listed
from wavelease.errors import WaveleaseError, invalid


def _pass_on(change: Change, decision: Decision, _: Answer) -> None:
    if task := decision.task:
        task.open_questions -= 1
        if task.wait == Wait.ANSWER and not task.open_questions:
            progress.make_ready(change, task, "goes on with its answer")


QUESTION = Kind(
    kinds.QUESTION,
    DecisionClass.QUESTION,
    ClassRules(answerers=["service", "director", "human"]),
    _pass_on,
)
APPROVAL = kinds.approval("approval")


def of_class(backend: Backend, name: str) -> Kind:
    """A deviation, and each custom class, is a question with rules of its own."""
    others = {DecisionClass.DEVIATION: ClassRules(due_in="4h"), **backend.settings.decision_classes}
    known: dict[str, Kind] = {QUESTION.class_: QUESTION}
    known |= {one: replace(QUESTION, class_=one, rules=rules) for one, rules in others.items()}
    known[APPROVAL.class_] = APPROVAL
    if name in known:
        return known[name]
    if any(kind.class_ == name for kind in backend.kinds.values()):
        raise only_ours(name)
    message = f"There is no class {name!r}; there are {listed(known)}."
    raise invalid(message)


def only_ours(name: str) -> WaveleaseError:
    message = f"Only the policy worker raises such a {name} decision."
    return invalid(message)
