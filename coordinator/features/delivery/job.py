"""The coordinator's side of the policy worker's job on a delivery: look, decide, act, record.

Looking and acting hold no lock. So a decision is refused if the delivery has changed since the
look, and an act is claimed first, to be done again by whoever finds it unrecorded.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import select

from coordinator.engine.core import jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.lifecycle import endings
from coordinator.engine.lifecycle.transaction import changing_for_job
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.features.delivery import admission, next_step
from coordinator.features.delivery.description import digest
from coordinator.features.delivery.merge import after_merge, orders, results, stacks, together
from coordinator.features.delivery.state import batches, obstacles, records, steps
from coordinator.features.delivery.state.messages import (
    Abandoned,
    Build,
    Built,
    Examine,
    Leftovers,
    Look,
    Merge,
    Order,
    Publish,
    Pull,
    Result,
    Seen,
    Standing,
    Update,
    Waits,
)
from coordinator.features.initiatives import holds
from coordinator.store.tables import Batch, BatchState, Delivery, DeliveryStep
from coordinator.store.tables.deliveries import UNMERGED
from wavelease.api.delivery import Action, Method, Stage
from wavelease.api.report import RunStatus
from wavelease.git import refs


def begin(backend: Backend, job: jobs.Taken) -> tuple[Look, Order | None] | Waits:
    """What to look at, and any step that is claimed already; or that the job has ended."""
    with _changing(backend, job) as (change, delivery):
        run = delivery.run
        if step := steps.under_way(change.session, run, Action.UPDATE, Action.MERGE):
            if step.batch_id is None or delivery.stage == Stage.MERGING:
                return _look(change, delivery), orders.order_for(change, delivery, step)
            delivery.version += 1
            if waits := together.see_through(change, delivery, step):
                return _end(change, job, delivery, waits)
        if not delivery.examined and run.status in OPEN_RUN and not run.cancelling:
            return _look(change, delivery), Examine(run.options.deliver, run.options.merge_method)
        if not delivery.examined:
            waits = Waits()
        elif delivery.stage == Stage.MERGED:
            waits = after_merge.deploy(change, delivery)
        elif delivery.stage == Stage.STACKED and run.status in OPEN_RUN and not run.cancelling:
            waits = stacks.let_start(change, delivery)
        elif delivery.stage in UNMERGED and delivery.stage != Stage.STACKED:
            return _look(change, delivery), None
        else:
            waits = Waits()
        return _end(change, job, delivery, waits)


def decide(backend: Backend, job: jobs.Taken, look: Look, seen: Seen) -> Order | Waits | None:
    """None if it has to look again."""
    with _changing(backend, job) as (change, delivery):
        is_claimed = steps.under_way(change.session, delivery.run, Action.UPDATE, Action.MERGE)
        if is_claimed or _look(change, delivery) != look:
            return None
        delivery.version += 1
        found = next_step.advance(change, delivery, seen)
        if not isinstance(found, Publish):
            obstacles.follow(change, delivery, found.obstacle if isinstance(found, Waits) else None)
        return _end(change, job, delivery, found) if isinstance(found, Waits) else found


def examined(backend: Backend, job: jobs.Taken, standing: Standing) -> Waits:
    with _changing(backend, job) as (change, delivery):
        return _end(change, job, delivery, admission.conclude(change, delivery, standing))


def built(backend: Backend, job: jobs.Taken, order: Build, how: Built | Abandoned) -> None:
    with _changing(backend, job) as (change, delivery):
        delivery.version += 1
        together.built(change, delivery, order.batch_id, how)


def leftovers(backend: Backend, job: jobs.Taken) -> Leftovers | None:
    """Of the batch that is the job's subject."""
    with backend.database.read() as session:
        if (batch := session.get(Batch, job.subject)) is None or job.source is None:
            return None
        keys = [member.run_key for member in batch.members]
        pulls = session.scalars(select(Delivery.pull_number).where(Delivery.run_key.in_(keys)))
        merged_as = batch.commit if batch.state == BatchState.MERGED else None
        where = job.source.location, refs.batch_branch(batch.id), batch.pull_number
        return Leftovers(*where, merged_as, batch.squashes, list(filter(None, pulls)))


def published(backend: Backend, job: jobs.Taken, said: Publish, pull: Pull) -> None:
    with _changing(backend, job) as (change, delivery):
        if delivery.pull_number != pull.number:
            reason, commit = "a pull request can be closed again", delivery.commits[-1]
            action, before = Action.OPEN_PULL_REQUEST, delivery.base_commit
            step = steps.note(change, delivery.run, action, pull.base, commit, before, reason)
            step.note, delivery.moved_at = pull.url, change.now
        delivery.pull_number, delivery.pull_url = pull.number, pull.url
        delivery.described = digest(said)
        delivery.version += 1


def record(backend: Backend, job: jobs.Taken, order: Update | Merge, how: Result) -> Waits | None:
    with _changing(backend, job) as (change, delivery):
        step = change.session.get_one(DeliveryStep, order.step_id)
        if step.outcome is not None:
            return None
        delivery.version += 1
        waits = results.record(change, delivery, step, how)
        return _end(change, job, delivery, waits) if waits else None


def put_off(backend: Backend, job: jobs.Taken, waits: Waits) -> Waits:
    """The remote or the forge could not be used."""
    with _changing(backend, job) as (change, delivery):
        run = delivery.run
        if run.cancelling and (step := steps.under_way(change.session, run, Action.MERGE)):
            if step.method == Method.QUEUE:  # The step stays, until the forge has let it go.
                endings.end_run(change, run, RunStatus.CANCELLED)
            else:  # If its push has arrived after all, a later look finds the run merged.
                steps.end(step, steps.ABANDONED, "the run was cancelled")
                change.moved_runs[run] = change.actor
        if waits.for_a_person and not steps.under_way(change.session, delivery.run, Action.MERGE):
            records.stand_aside(change, delivery)
        return _end(change, job, delivery, waits)


def _end(change: Change, job: jobs.Taken, delivery: Delivery, waits: Waits) -> Waits:
    jobs.done(change.session, job)
    records.wait(change, delivery, waits)
    return waits


def _look(change: Change, delivery: Delivery) -> Look:
    run, first = delivery.run, next(records.below(change.session, delivery), None)
    assert run.source is not None
    merges = select(Delivery.merged_commit).where(records.bound_as(delivery))
    latest = merges.where(Delivery.merged_at.is_not(None)).order_by(Delivery.merged_at.desc())
    batch = change.session.scalar(batches.led_by(delivery))
    parent = records.of(change.session, delivery.parent) if delivery.parent else None
    is_stopped = bool(run.cancelling or run.status != RunStatus.RUNNING or holds.of_initiative(run))
    return Look(
        version=delivery.version,
        location=run.source.location,
        repository=delivery.repository,
        branch=stacks.branch_of(run),
        target=delivery.target,
        onto=stacks.branch_of(first) if first else None,
        wants_pull=run.options.deliver != "branch",
        pull_number=delivery.pull_number,
        latest_merge=change.session.scalar(latest.limit(1)),
        head=delivery.head,
        base_commit=delivery.base_commit,
        landed=run.tips,
        handled=delivery.handled,
        is_held=is_stopped or delivery.approval_id is None,
        below=parent.commits if parent and parent.merged_commit else [],
        below_merged_as=parent.merged_commit if parent else None,
        batch_commit=batch.commit if batch else None,
        batch_pull=batch.pull_number if batch else None,
    )


@contextmanager
def _changing(backend: Backend, job: jobs.Taken) -> Iterator[tuple[Change, Delivery]]:
    with changing_for_job(backend, job) as change:
        yield change, change.session.get_one(Delivery, job.subject)
