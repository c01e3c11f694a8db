"""What an initiative has taught, which is asked for at its end and kept as a page."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access.principal import Principal
from coordinator.engine.core import decisions
from coordinator.engine.core.change import Change
from coordinator.engine.core.kinds import Kind
from coordinator.features.initiatives import members
from coordinator.features.knowledge import entries
from coordinator.store.tables import Decision, Initiative, Run
from wavelease.api.decisions import (
    UNANSWERED,
    Answer,
    ClassRules,
    DecisionClass,
    DecisionRequest,
    Severity,
)
from wavelease.api.knowledge import Content


def ask(change: Change, initiative: Initiative) -> None:
    question = (
        f"What should later work learn from {initiative.name}? Your answer is kept as a page."
    )
    request = DecisionRequest(question=question, severity=Severity.LOW)
    decisions.add(change, KIND, request, None, raised_by=change.actor, initiative=initiative)


def keep(change: Change, initiative: Initiative, actor: str, text: str) -> None:
    """It holds for the initiative's product, or else for the repositories that it worked on."""
    kind, _, name = actor.partition(":")
    worked_on = select(Run.repository).filter_by(initiative_key=initiative.key).distinct()
    places = [] if initiative.product else list(filter(None, change.session.scalars(worked_on)))
    for repository in [*places] if places else [None]:
        page = Content(title=f"Lessons of {initiative.name}", body=text, level=initiative.level)
        page.product, page.repository = initiative.product, repository
        entry = entries.store(
            change.session, Principal(initiative.tenant, kind, name), name, page, None
        )
        entry.initiative_key = initiative.key
    change.record(initiative, "initiative.lessons", "has its lessons written down")
    drop_question(change, initiative, "its lessons were given")


def drop_question(change: Change, initiative: Initiative, why: str) -> None:
    asked = select(Decision).filter_by(initiative_key=initiative.key, kind=KIND.name)
    for decision in change.session.scalars(asked.where(Decision.status.in_(UNANSWERED))).all():
        decisions.retire(change, decision, why)


def _check(_: Session, principal: Principal, decision: Decision, __: Answer) -> None:
    members.require_member(principal, decision.initiative)


def _apply(change: Change, decision: Decision, answer: Answer) -> None:
    if answer.text and decision.initiative:
        keep(change, decision.initiative, decision.closed_by or "", answer.text)


KIND = Kind(
    "lessons", DecisionClass.QUESTION, ClassRules(answerers=["service", "human"]), _apply, _check
)
