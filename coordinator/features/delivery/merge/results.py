"""Records how a step that moves a branch has ended."""

from coordinator.engine.core.change import Change
from coordinator.features.delivery.merge import after_merge, repairs, together
from coordinator.features.delivery.state import obstacles, records, steps
from coordinator.features.delivery.state.messages import (
    Abandoned,
    Done,
    Ejected,
    HandedOver,
    Result,
    Waits,
)
from coordinator.store.tables import Delivery, DeliveryStep, Given
from coordinator.store.tables.deliveries import IN_QUEUE
from wavelease.api.delivery import Action
from wavelease.api.report import RunStatus
from wavelease.base.text import listed

_IN_ITS_QUEUE = "is in GitHub's merge queue"


def record(change: Change, delivery: Delivery, step: DeliveryStep, how: Result) -> Waits | None:
    """None if there is more to do at once."""
    run = delivery.run
    if isinstance(how, HandedOver):
        step.note = _IN_ITS_QUEUE
        return Waits(_IN_ITS_QUEUE)
    if step.batch_id and isinstance(how, Done | Abandoned):
        together.pushed(change, delivery, step, how)
    if isinstance(how, Abandoned | Ejected):
        steps.end(step, steps.ABANDONED, how.why)
        if run.cancelling:
            change.moved_runs[run] = change.actor
        elif isinstance(how, Ejected):
            return _ejected(change, delivery, how)
        elif how.refused and not step.batch_id and _has_lasted(change, delivery, step):
            waits = obstacles.against_merging(obstacles.REFUSED, how.why)
            obstacles.follow(change, delivery, waits.obstacle)
            return waits
        elif how.refused and not step.batch_id:
            records.stand_aside(change, delivery)
            records.wait(change, delivery, Waits(how.why, for_a_person=True))
    elif step.action == Action.MERGE:
        steps.end(step, steps.DONE, None if how.is_exact else steps.UNGATED)
        if not how.is_exact:
            change.record(run, "delivery.ungated", steps.UNGATED)
        after_merge.merged(change, delivery, how.commit)
    else:
        steps.end(step, steps.DONE, f"the branch is now at {how.commit}")
        earlier = delivery.commits if delivery.head == step.before else []
        delivery.commits, delivery.moved_at = [*earlier, how.commit], change.now
        records.wake_stacked(change, run)
    return None


def _has_lasted(change: Change, delivery: Delivery, step: DeliveryStep) -> bool:
    """A step that is tried again keeps its time."""
    return delivery.stage in IN_QUEUE and change.now > step.at + obstacles.PATIENCE


def _ejected(change: Change, delivery: Delivery, how: Ejected) -> Waits | None:
    """It is not handed over again on the same approval, as a person may have taken it out."""
    records.void_approval(change, delivery, how.why)
    if not how.failures or delivery.run.status != RunStatus.RUNNING:
        return None
    what = f"{listed((one.source for one in how.failures), 5)} failed in GitHub's merge queue"
    job = f"Merged with {delivery.target}, the branch fails: {what}. Fix that."
    found = repairs.findings(*((one.source, one.text) for one in how.failures))
    return repairs.begin(change, delivery, repairs.Trouble(what, job, Given(findings=found)))
