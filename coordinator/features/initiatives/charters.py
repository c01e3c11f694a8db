"""The approval of a charter, which holds for one version of it."""

from sqlalchemy import select

from coordinator.engine.core import decisions
from coordinator.engine.core.change import Change
from coordinator.engine.core.kinds import approval
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.store.tables import Decision, Delivery, Initiative, Run
from coordinator.store.tables.deliveries import HAS_OPEN_PULL
from wavelease.api.decisions import Answer, DecisionRequest
from wavelease.api.initiatives import Charter
from wavelease.base.text import headline


def propose(change: Change, initiative: Initiative, charter: Charter) -> None:
    """The same charter again changes nothing, but asks anew if it was turned down."""
    if charter != initiative.charter:
        drop_question(change, initiative, "the charter has changed")
        initiative.charter, initiative.approved_by = charter, None
        initiative.charter_version += 1
        change.record(initiative, "initiative.charter", "has a changed charter")
        stir(change, initiative)
    ask(change, initiative)


def ask(change: Change, initiative: Initiative) -> None:
    if initiative.approved_by or _pending(change, initiative):
        return
    request = DecisionRequest(
        question=f"Approve the charter of {initiative.name}? {headline(initiative.charter.goal)}",
    )
    decision = decisions.add(change, KIND, request, None, initiative=initiative)
    decision.context = {
        "action": "charter",
        "target": initiative.name,
        "version": initiative.charter_version,
        **initiative.charter.sections(),
    }
    initiative.approval_id = decision.id
    if initiative.rejected_by:
        initiative.rejected_by = None
        stir(change, initiative)


def _ask_again(change: Change, expired: Decision) -> None:
    if initiative := _asking(change, expired):
        ask(change, initiative)


def _decide(change: Change, decision: Decision, answer: Answer) -> None:
    if (initiative := _asking(change, decision)) is None:
        return
    if answer.option == "approve":
        initiative.approved_by, how = decision.closed_by, "approved"
    else:
        initiative.rejected_by, how = decision.closed_by, "rejected"
    message = f"version {initiative.charter_version} of its charter is {how}"
    change.record(initiative, f"initiative.{how}", f"{message}, by {decision.closed_by}")
    stir(change, initiative)


def drop_question(change: Change, initiative: Initiative, why: str) -> None:
    if decision := _pending(change, initiative):
        decisions.retire(change, decision, why)


def stir(change: Change, initiative: Initiative) -> None:
    """Its runs are in other scopes, so the policy worker brings each into line."""
    has_open_pull = Run.key.in_(select(Delivery.run_key).where(HAS_OPEN_PULL))
    theirs = select(Run).filter_by(initiative_key=initiative.key)
    for run in change.session.scalars(theirs.where(Run.status.in_(OPEN_RUN) | has_open_pull)).all():
        change.review(run)
        change.run_changed(run)


def _pending(change: Change, initiative: Initiative) -> Decision | None:
    query = select(Decision).filter_by(id=initiative.approval_id, applied=False)
    return change.session.scalar(query)


def _asking(change: Change, decision: Decision) -> Initiative | None:
    """The initiative, locked, whose present charter this decision is about."""
    query = select(Initiative).filter_by(key=decision.initiative_key, approval_id=decision.id)
    return change.session.scalar(query.with_for_update(key_share=True))


KIND = approval("charter", apply=_decide, expired=_ask_again)
