"""Why a run's initiative, or the run that it is stacked on, keeps its tasks from starting."""

from sqlalchemy.orm import Session

from coordinator.runs.queries import wrong_state
from coordinator.store.tables import Delivery, Initiative, Run, Task
from wavelease.delivery import Stage
from wavelease.initiatives import InitiativeStatus
from wavelease.plan.roster import Role


def may_apply(run: Run) -> bool:
    return bool(run.initiative_key or run.options.stack_on)


def of_initiative(run: Run, needs_charter: bool = True) -> str | None:
    initiative = run.initiative if run.initiative_key and not run.is_consult else None
    if initiative and initiative.status != InitiativeStatus.ACTIVE:
        return f"its initiative, {initiative.name}, is {initiative.status}"
    if initiative and needs_charter and not initiative.approved_by:
        return f"waits for the charter of {initiative.name} to be approved"
    return None


def of_task(session: Session, task: Task) -> str | None:
    run = task.run
    if reason := of_initiative(run, task.role == Role.IMPLEMENTER or task.purpose is not None):
        return reason
    if run.options.stack_on and session.get_one(Delivery, run.key).stage == Stage.STACKED:
        return f"waits for run {run.options.stack_on}, which it is stacked on"
    return None


def require_room_for_work(session: Session, initiative: Initiative) -> None:
    """The lock keeps the initiative as it is until its next change can see the new work."""
    session.refresh(initiative, with_for_update={"read": True})
    if initiative.archived or initiative.status == InitiativeStatus.COMPLETED:
        state = "archived" if initiative.archived else initiative.status
        raise wrong_state(f"The initiative {initiative.name} is {state}, so it takes no more work.")
