"""Turns a suggestion into an approval, and shows the actions that have been staged."""

from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access import clearance
from coordinator.access.principal import Capability, Principal
from coordinator.access.tokens import holder, holder_of
from coordinator.engine.core import decisions
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import wrong_state
from coordinator.features.consults import confirming, log, previews
from coordinator.features.initiatives import backlog, holds, members
from coordinator.features.initiatives.transaction import changing_initiative
from coordinator.features.runs import answers
from coordinator.paging import Window
from coordinator.store.columns import new_id
from coordinator.store.tables import Attempt, Initiative, StagedAction
from wavelease.api import actions as view
from wavelease.api.actions import (
    PENDING,
    ActionStatus,
    Confirmation,
    StageRequest,
    Suggestion,
    TaskNumber,
)
from wavelease.api.decisions import AnswerRequest, DecisionRequest
from wavelease.api.report import Page, TokenKind
from wavelease.base.levels import Level
from wavelease.base.text import headline
from wavelease.errors import Code, WaveleaseError, invalid

# So that an agent in a loop cannot bury the inbox.
_MOST_OF_A_RUN = 20


def stage(backend: Backend, principal: Principal, request: StageRequest) -> view.Action:
    """One that is staged or executed already is returned as it is."""
    principal.require(Capability.SUBMIT)
    principal.require_kind([TokenKind.HUMAN], "stage a consult's suggestion")
    consult = log.get(backend, principal, request.consult_id)
    if request.index >= len(consult.suggested_actions):
        message = f"Consult {consult.consult_id} has no suggestion {request.index}."
        raise WaveleaseError(Code.NOT_FOUND, message)
    if (suggested := consult.suggested_actions[request.index]).action is None:
        raise invalid(suggested.words)
    with changing_initiative(backend, principal, consult.initiative_id) as (change, initiative):
        row = StagedAction(source=consult.consult_id, position=request.index)
        row.staged_by, row.suggestion = holder(principal), suggested.action
        return _of(_stage(change, initiative, row, consult.level, request.confirmation))


def propose(
    backend: Backend, principal: Principal, suggestion: Suggestion, wanted: Confirmation | None
) -> view.Action:
    principal.require(Capability.OWN_ATTEMPT)
    with backend.database.read() as session:
        run = session.get_one(Attempt, principal.name).task.run
        if run.initiative is None:
            raise wrong_state("Your run is in no initiative, so it has no backlog. Use `ask`.")
        name, level = run.initiative.name, clearance.level_of(run)
        row = StagedAction(source=run.run_id, suggestion=suggestion)
        row.staged_by = holder_of(run.submitted_by)
        task = session.get_one(Attempt, principal.name).task
        number, agent = backlog.number_of(session, task), task.spec.agent
    in_its_run = replace(principal, clearance=level)
    with changing_initiative(backend, in_its_run, name) as (change, initiative):
        staged = _stage(change, initiative, row, level, wanted)
        if number and staged is row:
            words = f"{previews.in_brief(row.suggestion)}. A member can execute that: {row.id}"
            backlog.comment(change.session, initiative, number, "proposal", f"agent:{agent}", words)
        return _of(staged)


def get(backend: Backend, principal: Principal, action_id: str) -> view.Action:
    principal.require(Capability.READ_SUMMARIES)
    query = select(StagedAction).filter_by(tenant=principal.tenant, id=action_id)
    with backend.database.read() as session:
        if (row := session.scalar(query)) is None:
            message = f"There is no action {action_id!r}. `wavelease action list` shows them."
            raise WaveleaseError(Code.NOT_FOUND, message)
        members.find(session, principal, row.initiative.name, as_member=True)
        return _of(row)


def answer(backend: Backend, principal: Principal, action_id: str, execute: bool) -> view.Action:
    """The same as answering its decision. The policy worker makes that take effect."""
    principal.require_kind([TokenKind.HUMAN], "execute or cancel an action")
    request = AnswerRequest(option="approve" if execute else "reject")
    answers.answer(backend, principal, get(backend, principal, action_id).decision_id, request)
    return get(backend, principal, action_id)


def pending(
    backend: Backend, principal: Principal, name: str, task: TaskNumber | None, window: Window
) -> Page[view.Action]:
    """Empty for a reader who is not a member, or is not cleared."""
    principal.require(Capability.READ_SUMMARIES)
    with backend.database.read() as session:
        initiative = members.find_to_mask(session, principal.tenant, name)
        cleared = clearance.sees(session, principal, initiative)
        if not (cleared and members.is_member(principal, initiative)):
            return window.slice([])
        found = pending_in(session, initiative)
        if task is not None:
            backlog.find(session, initiative, task)
            found = [row for row in found if task in (row.task, row.suggestion.related_task)]
        return window.slice(list(map(_of, found)))


def pending_in(session: Session, initiative: Initiative) -> list[StagedAction]:
    query = select(StagedAction).filter_by(initiative_key=initiative.key).order_by(StagedAction.at)
    return list(session.scalars(query.where(StagedAction.status.in_(PENDING))))


def _stage(
    change: Change,
    initiative: Initiative,
    row: StagedAction,
    level: Level,
    wanted: Confirmation | None,
) -> StagedAction:
    session = change.session
    holds.require_room_for_work(session, initiative)
    if level.rank > initiative.level.rank:
        raise wrong_state(
            f"This comes from {level} material, and the backlog of {initiative.name} is "
            f"{initiative.level}. Add what may be told there by hand."
        )
    row.confirmation = _confirmation(initiative, wanted)
    row.suggestion = previews.completed(session, initiative, row.suggestion)
    if earlier := _earlier(session, initiative, row):
        if earlier.status == ActionStatus.OPEN and wanted == Confirmation.ANOTHER_MEMBER:
            earlier.confirmation = wanted
        return earlier
    row.preview, row.before = previews.in_full(session, initiative, row.suggestion)
    row.tenant, row.id, row.initiative = initiative.tenant, new_id("act", size=6), initiative
    row.task, row.status, row.at = row.suggestion.task, ActionStatus.OPEN, change.now

    brief = headline(previews.in_brief(row.suggestion), 300)
    asked = DecisionRequest(question=f"Execute this? {brief}")
    decision = decisions.add(change, confirming.KIND, asked, None, initiative=initiative)
    decision.context = {
        "action": row.suggestion.kind,
        "target": initiative.name,
        "preview": row.preview,
        # Notifications are not for members alone, and a consult's reasoning is.
        "reason": row.suggestion.reason if row.position is None else None,
        "from": row.source,
        "staged_by": row.staged_by,
        "action_id": row.id,
    }
    session.flush()
    row.decision_id = decision.id
    session.add(row)
    about = view.alias_of(row.task) if row.task else None
    change.record(initiative, "action.proposed", f"{row.id} is proposed: {brief}", about)
    return row


def _earlier(session: Session, initiative: Initiative, row: StagedAction) -> StagedAction | None:
    query = select(StagedAction).filter_by(
        initiative_key=initiative.key, source=row.source, position=row.position
    )
    found = session.scalars(query.where(StagedAction.status.in_((*PENDING, ActionStatus.EXECUTED))))
    theirs = found.all()
    for one in theirs:
        if row.position is not None or one.suggestion == row.suggestion:
            return one
    if sum(one.status == ActionStatus.OPEN for one in theirs) >= _MOST_OF_A_RUN:
        raise wrong_state(f"Your run has {_MOST_OF_A_RUN} proposals waiting, which is the most.")
    return None


def _confirmation(initiative: Initiative, wanted: Confirmation | None) -> Confirmation:
    strictness = list(Confirmation).index
    if wanted and strictness(wanted) < strictness(initiative.confirmation):
        message = (
            f"{initiative.name} needs {initiative.confirmation}; a request cannot loosen that."
        )
        raise invalid(message)
    return wanted or initiative.confirmation


def _of(row: StagedAction) -> view.Action:
    shared = ("status", "suggestion", "preview", "task", "source", "staged_by", "confirmation")
    return view.Action(
        action_id=row.id,
        initiative_id=row.initiative.name,
        decision_id=row.decision_id,
        outcome=row.outcome,
        created_at=row.at,
        **{name: getattr(row, name) for name in shared},
    )
