"""Who may execute an action, and what happens in the one transaction that applies their answer."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access.principal import Principal
from coordinator.access.tokens import holder
from coordinator.engine.core.change import Change
from coordinator.engine.core.jobs import POLICY_WORKER
from coordinator.engine.core.kinds import approval
from coordinator.engine.core.queries import wrong_state
from coordinator.features.initiatives import backlog
from coordinator.store.tables import Decision, JobKind, StagedAction
from wavelease.api.actions import ActionStatus, Confirmation, TaskFields, alias_of
from wavelease.api.decisions import Answer
from wavelease.errors import Code, WaveleaseError


def _confirm(session: Session, principal: Principal, decision: Decision, answer: Answer) -> None:
    """A policy that has become stricter since holds."""
    if answer.option != "approve":
        return
    row = _of(session, decision)
    needs_another = Confirmation.ANOTHER_MEMBER in (row.confirmation, row.initiative.confirmation)
    if needs_another and holder(principal) == row.staged_by:
        message = f"Action {row.id} must be executed by another member than {row.staged_by}."
        detail = {"scope": "confirmation", "required": Confirmation.ANOTHER_MEMBER.value}
        raise WaveleaseError(Code.FORBIDDEN, message, detail)
    row.status = ActionStatus.EXECUTING


def _decide(change: Change, decision: Decision, _: Answer | None = None) -> None:
    row = _of(change.session, decision)
    if not (decision.answer and decision.answer.option == "approve"):
        how = (
            "it has expired" if decision.closed_by == POLICY_WORKER else f"by {decision.closed_by}"
        )
        end(change, row, ActionStatus.CANCELLED, how)
    elif row.suggestion.kind == "draft_spec":
        change.add_job(JobKind.DRAFT_SPEC, row.id, None, f"action={row.id}")
    else:
        try:
            outcome = _apply(change, row, decision.closed_by or "")
        except WaveleaseError as error:
            if error.transient:
                raise
            end(change, row, ActionStatus.FAILED, str(error))
        else:
            end(change, row, ActionStatus.EXECUTED, f"{outcome}, for {decision.closed_by}")


def end(change: Change, row: StagedAction, status: ActionStatus, outcome: str) -> None:
    row.status, row.outcome = status, outcome
    about = alias_of(row.task) if row.task else None
    change.record(row.initiative, f"action.{status}", f"{row.id} is {status}: {outcome}", about)


def _apply(change: Change, row: StagedAction, by: str) -> str:
    one, initiative = row.suggestion, row.initiative
    if one.task is None:
        given = one.model_dump(include=TaskFields.model_fields.keys() - {"repo"}, exclude_none=True)
        task = backlog.add(change, initiative, TaskFields.model_validate(given), by)
        task.links, row.task = [f"run:{row.source}"], task.number
        return f"task {task.number} was created"
    task = backlog.find(change.session, initiative, one.task)
    if one.kind == "link_task":
        link = f"task:{one.related_task}" if one.related_task else f"run:{row.source}"
        task.links = list(dict.fromkeys([*task.links, link]))
        return f"task {task.number} was linked to {link}"
    (name,) = (wanted := one.change()).model_fields_set
    if getattr(task.fields, name) != getattr(row.before, name):
        raise wrong_state(f"the {name} of task {task.number} has changed since the preview")
    backlog.amend(change, initiative, task, wanted, by)
    return f"task {task.number} was changed"


def _of(session: Session, decision: Decision) -> StagedAction:
    return session.scalars(select(StagedAction).filter_by(decision_id=decision.id)).one()


KIND = approval("action", apply=_decide, check=_confirm, expired=_decide)
