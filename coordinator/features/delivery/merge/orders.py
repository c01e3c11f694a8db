"""Claims the steps that move a branch, and words them for whoever carries them out."""

from sqlalchemy import select

from coordinator.engine.core.change import Change
from coordinator.features.delivery.merge import choosing, stacks
from coordinator.features.delivery.state import batches, steps
from coordinator.features.delivery.state.messages import Build, Merge, Part, Seen, Update
from coordinator.store.tables import Batch, Delivery, DeliveryStep, Member
from coordinator.store.tables.deliveries import UNMERGED
from wavelease.api.delivery import Action, Method


def update(change: Change, delivery: Delivery, seen: Seen, again: bool = False) -> Update | Merge:
    """`again` has it replace the last merge, unless a run that is stacked on it may hold that."""
    assert seen.base_commit is not None
    run, reason = delivery.run, f"it only brings the run's own branch up to date with {seen.onto}"
    branch = stacks.branch_of(run)
    step = steps.claim(
        change, run, Action.UPDATE, branch, seen.base_commit, seen.head, reason=reason
    )
    above = (
        select(Delivery.run_key).filter_by(parent_key=run.key).where(Delivery.stage.in_(UNMERGED))
    )
    if again and delivery.commits[1:] and not change.session.scalar(above.limit(1)):
        step.instead_of = delivery.commits[0]
    return order_for(change, delivery, step)


def merge(
    change: Change, delivery: Delivery, method: Method, batch: Batch | None = None
) -> DeliveryStep:
    """The commit holds the target by now, so its tree is the very one that passed the gate."""
    commit = batch.commit if batch else delivery.head
    assert delivery.approval is not None
    assert commit is not None
    where = delivery.target, commit, batch.base if batch else delivery.base_commit
    step = steps.claim(change, delivery.run, Action.MERGE, *where, approval_id=delivery.approval.id)
    step.method, step.batch_id = method, batch.id if batch else None
    if batch:
        step.at = max(change.now, batch.since)
    return step


def build(change: Change, leader: Delivery, batch: Batch) -> Build:
    return Build(batch.id, leader.target, batch.base, _parts(change, batch.members), batch.squashes)


def order_for(change: Change, delivery: Delivery, step: DeliveryStep) -> Update | Merge:
    assert step.before is not None
    if step.action == Action.UPDATE:
        message = f"Merge branch '{step.target}'\n\nWavelease-Run: {delivery.run.run_id}\n"
        return Update(step.id, step.commit, step.before, message, step.instead_of)
    batch = change.session.get(Batch, step.batch_id) if step.batch_id else None
    alone = choosing.as_member(delivery).model_copy(update={"head": step.commit})
    return Merge(
        step.id,
        step.target,
        step.commit,
        step.before,
        step.method or Method.FAST_FORWARD,
        batch.pull_number if batch else delivery.pull_number,
        _parts(change, batch.members if batch else [alone]),
        was_handed_over=step.note is not None,
        is_called_off=bool(batch and batches.claims(change, batch) < len(batch.members)),
    )


def _parts(change: Change, members: list[Member]) -> list[Part]:
    def part(member: Member) -> Part:
        delivery = change.session.get_one(Delivery, member.run_key)
        run, options = delivery.run, delivery.run.options
        where = stacks.branch_of(run), member.work, member.head, delivery.pull_number
        return Part(run.run_id, options.goal, *where, options.closes, options.stack_on)

    return list(map(part, members))
