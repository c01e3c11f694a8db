"""Why a run's initiative keeps its tasks from starting."""

from sqlalchemy.orm import Session

from coordinator.engine.core.queries import wrong_state
from coordinator.store.tables import Initiative, Run
from wavelease.api.initiatives import InitiativeStatus


def of_initiative(run: Run, needs_charter: bool = True) -> str | None:
    initiative = run.initiative if run.initiative_key and not run.is_consult else None
    if initiative and initiative.status != InitiativeStatus.ACTIVE:
        return f"its initiative, {initiative.name}, is {initiative.status}"
    if initiative and needs_charter and initiative.rejected_by:
        return (
            f"{initiative.rejected_by} has rejected the charter of {initiative.name}; "
            "change it with `wavelease initiative change`, or cancel the run"
        )
    if initiative and needs_charter and not initiative.approved_by:
        return f"waits for the charter of {initiative.name} to be approved"
    return None


def require_room_for_work(session: Session, initiative: Initiative) -> None:
    """The lock keeps the initiative as it is until its next change can see the new work."""
    session.refresh(initiative, with_for_update={"read": True})
    if initiative.archived or initiative.status == InitiativeStatus.COMPLETED:
        state = "archived" if initiative.archived else initiative.status
        raise wrong_state(f"The initiative {initiative.name} is {state}, so it takes no more work.")
