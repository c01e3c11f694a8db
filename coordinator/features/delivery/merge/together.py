"""A batch's way to the target. Its leader has it built and gated, and makes the one push.

Before that push, each member looks at its own branch and approval once more, and claims its merge.
So a run in a batch passes the same rules as one that merges alone.
"""

from datetime import timedelta

from sqlalchemy import select

from coordinator.engine.core.change import Change
from coordinator.features.delivery.merge import (
    after_merge,
    approvals,
    checks,
    choosing,
    gates,
    orders,
)
from coordinator.features.delivery.state import batches, obstacles, records, steps
from coordinator.features.delivery.state.messages import (
    Abandoned,
    Build,
    Built,
    Done,
    Order,
    Seen,
    Waits,
)
from coordinator.store.columns import new_id
from coordinator.store.tables import Batch, BatchState, Delivery, DeliveryStep, Run
from wavelease.api.delivery import Method
from wavelease.api.report import RunStatus
from wavelease.base.text import cut, listed, storable

# While one member keeps the others waiting, they look again this often.
_CLAIMS_LAST = timedelta(minutes=2)


def form(change: Change, leader: Delivery, seen: Seen) -> Build | None:
    if not (others := choosing.companions(change, leader, seen)):
        return None
    assert seen.base_commit is not None
    run = leader.run
    batch = Batch(tenant=run.tenant, id=new_id("batch", size=6), run_key=run.key)
    batch.members, batch.base = list(map(choosing.as_member, [leader, *others])), seen.base_commit
    batch.squashes = seen.rules.method(run.options.merge_method) == Method.SQUASH
    names = listed(other.run.run_id for other in others)
    batches.move(change, batch, BatchState.BUILDING, f"is gated together with {names}")
    change.session.add(batch)
    return orders.build(change, leader, batch)


def built(change: Change, leader: Delivery, batch_id: str, how: Built | Abandoned) -> None:
    batch = batches.locked(change, select(Batch).filter_by(id=batch_id))
    assert batch is not None
    if isinstance(how, Built):
        batch.pull_number = how.pull_number
    if batch.state not in batches.OPEN:
        batches.clear_away(change, batch)  # Again, as more has been made since.
    elif batch.state != BatchState.BUILDING:
        return
    elif isinstance(how, Abandoned):
        _end(change, leader, batch, BatchState.APART, how.why)
    elif how.parts == 1:
        why, batch.members = f"run {batch.members[1].run_id} conflicts with it", batch.members[:1]
        _end(change, leader, batch, BatchState.APART, why)
    else:
        batch.members, batch.commit = batch.members[: how.parts], how.commit
        batches.move(change, batch, BatchState.GATING, f"{how.parts} runs make {how.commit[:10]}")
        _wake_members(change, batch)


def lead(change: Change, leader: Delivery, seen: Seen, batch: Batch) -> Order | Waits | None:
    """None if the batch has ended."""
    unchecked = _unchecked(change, leader, seen, batch)
    if ending := _ending(change, leader, seen, batch, unchecked):
        _end(change, leader, batch, *ending)
        return None
    if batch.state == BatchState.BUILDING:
        return orders.build(change, leader, batch)
    if waits := gates.require(change, leader, batch) or unchecked:
        return waits
    if batch.state == BatchState.GATING or change.now > batch.since + _CLAIMS_LAST:
        batches.move(change, batch, BatchState.PASSED, "its batch has passed")
        _wake_members(change, batch)
    if batches.claims(change, batch, fresh=True) < len(batch.members) - 1:
        return Waits("waits for the other runs of its batch")
    batches.move(change, batch, BatchState.PUSHING, "all runs of its batch are ready")
    method = Method.FAST_FORWARD if seen.rules.fast_forwards else Method.MERGE
    return orders.order_for(change, leader, orders.merge(change, leader, method, batch))


def follow(change: Change, delivery: Delivery, seen: Seen, batch: Batch) -> Waits | None:
    """None for a run that is no member."""
    if not any((m.run_key, m.head) == (delivery.run_key, delivery.head) for m in batch.members):
        return None
    if batch.state == BatchState.PASSED:
        method = Method.FAST_FORWARD if seen.rules.fast_forwards else Method.MERGE
        orders.merge(change, delivery, method, batch)
        if batches.claims(change, batch, fresh=True) == len(batch.members) - 1:
            records.wake(change, change.session.get_one(Run, batch.run_key))
    return _with_its_leader(batch)


def see_through(change: Change, delivery: Delivery, step: DeliveryStep) -> Waits | None:
    """For a member that has claimed its merge. None once that has ended, one way or the other."""
    batch, run = batches.locked(change, select(Batch).filter_by(id=step.batch_id)), delivery.run
    if batch and batch.state == BatchState.MERGED and batch.commit:
        steps.end(step, steps.DONE, _note(change, batch))
        is_last = not batches.claims(change, batch)
        after_merge.merged(change, delivery, batch.commit, quietly=not is_last)
        return None
    if batch and batch.state == BatchState.PUSHING:
        # If the push arrives after all, a later look finds the run merged.
        gives_up = batch.since + timedelta(seconds=change.settings.lost_after)
        if not (run.cancelling and change.now > gives_up):
            return _with_its_leader(batch)
    elif batch and batch.state == BatchState.PASSED:
        if run.cancelling or run.status == RunStatus.PAUSED:
            batches.move(change, batch, BatchState.DROPPED, f"run {run.run_id} has left its batch")
            _wake_members(change, batch, leader_too=True)
        elif step.at >= batch.since:
            return _with_its_leader(batch)
    steps.end(step, steps.ABANDONED, "its batch was not merged")
    change.moved_runs |= {run: change.actor} if run.cancelling else {}
    return None


def pushed(change: Change, leader: Delivery, step: DeliveryStep, how: Done | Abandoned) -> None:
    batch = batches.locked(change, select(Batch).filter_by(id=step.batch_id))
    assert batch is not None
    if isinstance(how, Done):
        batch.commit = how.commit
        batches.move(change, batch, BatchState.MERGED, f"{len(batch.members)} runs are merged")
        _wake_members(change, batch)
    else:
        # A refusal may be about any one of them.
        _end(
            change, leader, batch, BatchState.APART if how.refused else BatchState.DROPPED, how.why
        )


def _ending(
    change: Change, leader: Delivery, seen: Seen, batch: Batch, unchecked: Waits | None
) -> tuple[BatchState, str] | None:
    if why := choosing.why_outdated(change, leader, seen, batch):
        return BatchState.DROPPED, why
    if batch.commit and (gates.failed(leader, batch.commit) or seen.batch_checked.failures):
        return BatchState.RED, "one of its runs may be at fault"
    if unchecked and unchecked.for_a_person:
        return BatchState.APART, unchecked.reason or ""
    return None


def _unchecked(change: Change, leader: Delivery, seen: Seen, batch: Batch) -> Waits | None:
    if (pull := seen.batch_pull) is None:
        return None
    if pull.state != "open":
        return Waits(f"its pull request was {pull.state}", for_a_person=True)
    since = batch.since if batch.state == BatchState.GATING else batch.since - obstacles.PATIENCE
    members = (change.session.get_one(Delivery, member.run_key) for member in batch.members)
    expected = [name for member in members for name in approvals.checks_shown(member)]
    if waits := checks.outstanding(change, seen.batch_checked, seen.rules, since, expected):
        return waits
    if pull.mergeable == "yes":
        return None
    is_blocked = pull.mergeable == "blocked"
    return Waits("the forge does not let its batch merge yet", is_blocked, seconds=2)


def _note(change: Change, batch: Batch) -> str | None:
    """What its leader's merge has to say holds for all."""
    query = select(DeliveryStep.note).filter_by(run_key=batch.run_key, batch_id=batch.id)
    return change.session.scalar(query)


def _end(change: Change, leader: Delivery, batch: Batch, state: BatchState, why: str) -> None:
    batches.move(change, batch, state, f"its batch has ended: {cut(storable(why), 1_000)}")
    _wake_members(change, batch)
    if leader.base_commit == batch.base:
        leader.turn_base = None  # It chooses again, and that is no restart.


def _wake_members(change: Change, batch: Batch, leader_too: bool = False) -> None:
    for member in batch.members[not leader_too :]:
        if run := change.session.get(Run, member.run_key):
            records.wake(change, run)


def _with_its_leader(batch: Batch) -> Waits:
    return Waits(f"is gated together with run {batch.members[0].run_id}", behind=batch.run_key)
