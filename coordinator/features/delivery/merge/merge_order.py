"""Who may merge now: of those that are approved, the oldest."""

from sqlalchemy import Select, select

from coordinator.engine.core.change import Change
from coordinator.features.delivery.merge import approvals
from coordinator.features.delivery.state import records
from coordinator.features.initiatives import holds
from coordinator.store.tables import Delivery
from coordinator.store.tables.deliveries import IN_QUEUE
from wavelease.api.delivery import Stage
from wavelease.api.report import RunStatus


def in_order(tenant: str) -> Select[Delivery]:
    queued = select(Delivery).where(Delivery.tenant == tenant, Delivery.stage.in_(IN_QUEUE))
    return queued.order_by(
        Delivery.repository, Delivery.target, Delivery.queued_at, Delivery.run_key
    )


def take(change: Change, delivery: Delivery) -> Delivery | None:
    """Returns the one that is ahead of it, if it cannot have its turn."""
    if delivery.stage == Stage.MERGING:
        return None
    queue = _locked_queue(change, delivery)
    ahead = [one for one in queue if one.stage == Stage.MERGING]
    ahead += [one for one in queue[: queue.index(delivery)] if _could_merge(change, one)]
    if ahead:
        return ahead[0]
    records.move(change, delivery, Stage.MERGING, f"has its turn to merge into {delivery.target}")
    return None


def others(change: Change, delivery: Delivery) -> list[Delivery]:
    """Those of its queue that could merge too, in order."""
    queue = _locked_queue(change, delivery)
    return [one for one in queue if one is not delivery and _could_merge(change, one)]


def _locked_queue(change: Change, delivery: Delivery) -> list[Delivery]:
    change.tenant.lock()  # One queue's runs may be in many scopes.
    same = in_order(delivery.tenant).where(records.bound_as(delivery))
    return list(change.session.scalars(same.execution_options(populate_existing=True)))


def _could_merge(change: Change, delivery: Delivery) -> bool:
    return (
        approvals.is_given(delivery.approval, change.now)
        and delivery.run.status == RunStatus.RUNNING
        and not (delivery.run.cancelling or delivery.obstacle)
        and not holds.of_initiative(delivery.run)
        and not (delivery.aside_until and delivery.aside_until > change.now)
        and not any(records.below(change.session, delivery))
    )
