"""A delivery's row: its stage, what it waits for, and the jobs that have it looked at."""

from collections.abc import Iterator
from datetime import timedelta

from sqlalchemy import ColumnElement, and_, delete, select
from sqlalchemy.orm import Session

from coordinator.engine.core import decisions
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import has_task
from coordinator.engine.rules.states import IDLE, LIVE, OPEN_RUN
from coordinator.features.delivery.state import batches
from coordinator.features.delivery.state.messages import Waits
from coordinator.store.tables import BatchState, Delivery, Job, JobKind, Purpose, Run, Task
from coordinator.store.tables.deliveries import ABSORBED, IN_QUEUE, UNMERGED
from wavelease.api.delivery import Stage
from wavelease.base.text import cut, storable
from wavelease.git.repository import local_folder


def of(session: Session, run: Run) -> Delivery | None:
    return session.get(Delivery, run.key) if run.options.has_delivery else None


def bound_as(delivery: Delivery) -> ColumnElement[bool]:
    """For the same branch of the same repository."""
    return and_(
        Delivery.tenant == delivery.tenant,
        Delivery.repository == delivery.repository,
        Delivery.target == delivery.target,
    )


def below(session: Session, delivery: Delivery) -> Iterator[Run]:
    """The unmerged runs that it is stacked on, the nearest first."""
    run = delivery.parent
    while run:
        theirs = of(session, run)
        if theirs is None or theirs.stage not in ABSORBED:
            yield run
        run = theirs.parent if theirs else None


def has_work(session: Session, run: Run) -> bool:
    """Whether any task but a gate has yet to end."""
    return has_task(session, run, (*IDLE, *LIVE), Task.purpose.is_distinct_from(Purpose.GATE))


def place(delivery: Delivery) -> str:
    """The repository whose branch moves. A local clone is known by its origin, which does not."""
    assert delivery.run.source is not None
    folder = local_folder(delivery.run.source.location)
    return str(folder).removesuffix("/.git") if folder else delivery.repository


def move(
    change: Change, delivery: Delivery, stage: Stage, message: str, quietly: bool = False
) -> None:
    """`quietly` is for when another run is about to wake the queue."""
    if stage == delivery.stage:
        return
    if delivery.stage == Stage.MERGING:
        delivery.turn_base = None
        if batch := batches.locked(change, batches.led_by(delivery)):
            batches.move(change, batch, BatchState.DROPPED, f"its batch has ended, as it {message}")
    was_in_queue, delivery.stage = delivery.stage in IN_QUEUE, stage
    delivery.version += 1
    delivery.waiting_on = delivery.clone = None
    change.record(delivery.run, f"delivery.{stage}", message)
    wake_stacked(change, delivery.run)
    if was_in_queue and stage != Stage.MERGING and not quietly:
        wake_queue(change, delivery)


def give_up_turn(change: Change, delivery: Delivery) -> None:
    if delivery.stage == Stage.MERGING:
        move(change, delivery, Stage.QUEUED, "gave up its turn to merge")


def stand_aside(change: Change, delivery: Delivery) -> None:
    delivery.aside_until = change.now + timedelta(seconds=change.settings.delivery_poll)
    give_up_turn(change, delivery)


def void_approval(change: Change, delivery: Delivery, why: str) -> None:
    if decision := delivery.approval:
        decisions.void(change, decision, why)
        delivery.approval, delivery.clone = None, None
    give_up_turn(change, delivery)


def leave_queue(change: Change, delivery: Delivery, why: str) -> None:
    if delivery.stage in IN_QUEUE:
        move(change, delivery, Stage.WORKING, f"left the merge queue: {why}")
        void_approval(change, delivery, why)


def note_commit(change: Change, delivery: Delivery, commit: str) -> None:
    """New work is on the branch, so what was said of the old no longer holds."""
    delivery.commits, delivery.checks, delivery.moved_at = [commit], [], change.now
    delivery.version, delivery.restarts = delivery.version + 1, 0
    leave_queue(change, delivery, "the commit has changed")


def wait(change: Change, delivery: Delivery, waits: Waits) -> None:
    """Say why it stops here, and when it is looked at again."""
    run, reason = delivery.run, waits.reason and cut(storable(waits.reason), 1_000)
    if reason and reason != delivery.waiting_on:
        change.record(run, "delivery.waiting", reason)
    delivery.waiting_on, delivery.behind = reason, waits.behind
    delivery.needs_a_person = waits.for_a_person
    # Nothing tells us of a push, a check or a review, so those are polled for.
    is_idle = run.status in OPEN_RUN and not has_work(change.session, run)
    is_held_up = run.status in OPEN_RUN and reason and not waits.for_a_person
    is_watched = delivery.pull_number or is_idle or is_held_up or delivery.stage == Stage.STACKED
    if delivery.stage in UNMERGED and (waits.seconds or is_watched):
        wake(change, run, waits.seconds or _pause(change, delivery))


def _pause(change: Change, delivery: Delivery) -> float:
    """A pull request that waits for people is looked at less often, the longer it has."""
    usual = change.settings.delivery_poll
    is_idle = delivery.needs_a_person or delivery.run.status not in OPEN_RUN
    if not (is_idle and delivery.pull_number and delivery.moved_at):
        return usual
    return min(max((change.now - delivery.moved_at).total_seconds() / 10, usual), 10 * usual)


def wake(change: Change, run: Run, after: float = 0) -> None:
    """Have the policy worker look at its delivery. The run may be in another scope."""
    is_woken = any(
        (job.kind, job.subject, job.due_at) == (JobKind.DELIVER, run.key, change.now)
        for job in change.jobs
    )
    if is_woken or not run.options.has_delivery:
        return
    timers = select(Job.id).filter_by(subject=run.key, kind=JobKind.DELIVER, tries=0)
    timers = timers.where(Job.due_at > change.now, Job.message_id.is_(None))
    change.session.execute(delete(Job).where(Job.id.in_(timers.with_for_update(skip_locked=True))))
    change.add_job(JobKind.DELIVER, run.key, run, due=change.now + timedelta(seconds=after))


def wake_queue(change: Change, delivery: Delivery) -> None:
    same = select(Delivery).where(bound_as(delivery))
    for other in change.session.scalars(same.where(Delivery.stage.in_(IN_QUEUE))).all():
        if other is not delivery:
            wake(change, other.run)


def wake_stacked(change: Change, run: Run) -> None:
    above = select(Delivery).where(Delivery.parent_key == run.key)
    for child in change.session.scalars(above).all():
        if child.stage in UNMERGED:
            wake(change, child.run)
        elif child.stage in ABSORBED:
            wake_stacked(change, child.run)
