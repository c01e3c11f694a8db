"""Records what a delivery does outside Wavelease: first the claim, then how it ended."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.engine.core.change import Change
from coordinator.store.columns import new_id
from coordinator.store.tables import DeliveryStep, Run
from wavelease.api.delivery import Action
from wavelease.base.text import cut, storable

DONE, FAILED, ABANDONED = "done", "failed", "abandoned"
UNGATED = "the target moved just as the forge merged, so the merged tree has not passed the gate"


def claim(
    change: Change,
    run: Run,
    action: Action,
    target: str,
    commit: str,
    before: str | None,
    *,
    approval_id: str | None = None,
    reason: str | None = None,
    outcome: str | None = None,
) -> DeliveryStep:
    """It needs an approval or a reason. Trying the very same thing again adds no row."""
    assert approval_id or reason
    what = {"action": action, "commit": commit, "before": before, "approval_id": approval_id}
    again = select(DeliveryStep).filter_by(run_key=run.key, outcome=ABANDONED, **what)
    if step := change.session.scalar(again):
        step.outcome, step.note = outcome, None
        return step
    step = DeliveryStep(
        tenant=run.tenant, id=new_id("step"), run_key=run.key, target=target, **what
    )
    step.reason, step.outcome, step.at = reason, outcome, change.now
    change.session.add(step)
    stood = f", which stood at {before[:10]}" if before else ""
    why = f"by approval {approval_id}" if approval_id else f"without approval, as {reason}"
    words = f"{action.replace('_', ' ')}: {commit[:10]} to {target}{stood}, {why}"
    change.record(run, f"step.{action}", words)
    return step


def note(
    change: Change,
    run: Run,
    action: Action,
    target: str,
    commit: str,
    before: str | None,
    reason: str,
) -> DeliveryStep:
    """For what needs no claim: it can be undone, or someone else has done it."""
    return claim(change, run, action, target, commit, before, reason=reason, outcome=DONE)


def end(step: DeliveryStep, outcome: str, note: str | None = None) -> None:
    step.outcome, step.note = outcome, note and cut(storable(note), 1_000)


def under_way(session: Session, run: Run, *actions: Action) -> DeliveryStep | None:
    query = select(DeliveryStep).filter_by(run_key=run.key, outcome=None)
    return session.scalar(query.where(DeliveryStep.action.in_(actions)))
