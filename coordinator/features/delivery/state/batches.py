"""A batch's row. A queue has at most one open batch, which ends with its leader's turn."""

from sqlalchemy import Select, func, select

from coordinator.engine.core.change import Change
from coordinator.store.tables import Batch, BatchState, Delivery, DeliveryStep, JobKind, Run

OPEN = (BatchState.BUILDING, BatchState.GATING, BatchState.PASSED, BatchState.PUSHING)


def of_its_queue(delivery: Delivery, *states: BatchState) -> Select[Batch]:
    """The latest in one of these states."""
    query = select(Batch).where(Batch.tenant == delivery.tenant, Batch.state.in_(states))
    query = query.join(Delivery, Delivery.run_key == Batch.run_key).where(
        Delivery.repository == delivery.repository, Delivery.target == delivery.target
    )
    return query.order_by(Batch.since.desc()).limit(1)


def led_by(delivery: Delivery) -> Select[Batch]:
    return select(Batch).where(Batch.run_key == delivery.run_key, Batch.state.in_(OPEN))


def locked(change: Change, query: Select[Batch]) -> Batch | None:
    change.tenant.lock()  # Its members may be in many scopes.
    return change.session.scalar(query.execution_options(populate_existing=True))


def move(change: Change, batch: Batch, state: BatchState, message: str) -> None:
    batch.state, batch.since = state, change.now
    change.record(change.session.get_one(Run, batch.run_key), f"batch.{state}", message)
    if state not in OPEN:
        clear_away(change, batch)


def clear_away(change: Change, batch: Batch) -> None:
    change.add_job(JobKind.CLEAR_BATCH, batch.id, change.session.get_one(Run, batch.run_key))


def claims(change: Change, batch: Batch, fresh: bool = False) -> int:
    """How many of its members have claimed their merge, and have yet to record its end."""
    query = (
        select(func.count()).select_from(DeliveryStep).filter_by(batch_id=batch.id, outcome=None)
    )
    query = query.where(DeliveryStep.at >= batch.since) if fresh else query
    keys = [member.run_key for member in batch.members]
    return change.session.scalar(query.where(DeliveryStep.run_key.in_(keys))) or 0
