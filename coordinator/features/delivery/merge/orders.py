"""Claims the steps that move a branch, and words them for whoever carries them out."""

from coordinator.engine.core.change import Change
from coordinator.features.delivery.merge import stacks
from coordinator.features.delivery.state import steps
from coordinator.features.delivery.state.messages import Merge, Seen, Update
from coordinator.store.tables import Delivery, DeliveryStep, Run
from wavelease.api.delivery import Action


def update(change: Change, delivery: Delivery, seen: Seen) -> Update | Merge:
    assert seen.base_commit is not None
    run, reason = delivery.run, f"it only brings the run's own branch up to date with {seen.onto}"
    branch = stacks.branch_of(run)
    return order_for(
        run,
        steps.claim(change, run, Action.UPDATE, branch, seen.base_commit, seen.head, reason=reason),
    )


def merge(change: Change, delivery: Delivery) -> DeliveryStep:
    """The branch holds its target by now, so its head is the very tree that passed the gate."""
    assert delivery.approval is not None
    return steps.claim(
        change,
        delivery.run,
        Action.MERGE,
        delivery.target,
        delivery.commits[-1],
        delivery.base_commit,
        approval_id=delivery.approval.id,
    )


def order_for(run: Run, step: DeliveryStep) -> Update | Merge:
    assert step.before is not None
    if step.action == Action.MERGE:
        return Merge(step.id, step.target, step.commit, step.before)
    message = f"Merge branch '{step.target}'\n\nWavelease-Run: {run.run_id}\n"
    return Update(step.id, step.commit, step.before, message)
