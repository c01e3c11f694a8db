"""How a run's end and its delivery bear on each other."""

from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import wrong_state
from coordinator.features.delivery.merge import deployments
from coordinator.features.delivery.state import obstacles, records, steps
from coordinator.store.tables import Delivery, Run
from coordinator.store.tables.deliveries import UNMERGED
from wavelease.api.delivery import Action, Stage
from wavelease.api.report import RunStatus


def after_its_tasks(change: Change, run: Run, status: RunStatus) -> RunStatus | None:
    """How the run ends, given how its tasks have. None if its delivery goes on."""
    if (delivery := records.of(change.session, run)) is None:
        return status
    if steps.under_way(change.session, run, Action.MERGE):
        return None  # A claimed merge is past the point of no return.
    if status != RunStatus.COMPLETED or delivery.stage in (Stage.DELIVERED, Stage.EMPTY):
        return status
    if run.cancelling and (delivery.stage != Stage.MERGED or run.options.deploy):
        return RunStatus.CANCELLED
    delivery.version += 1
    records.wake(change, run)
    return None


def after_its_run(change: Change, run: Run) -> None:
    if run.source:
        records.wake_stacked(change, run)
    if delivery := records.of(change.session, run):
        delivery.version += 1
        delivery.waiting_on = None
        obstacles.follow(change, delivery, None)
        if run.options.deploy:
            deployments.wake_others(change, run)
        records.leave_queue(change, delivery, f"the run is {run.status}")
        if not delivery.merged_commit:
            records.void_approval(change, delivery, f"the run is {run.status}")
        if delivery.pull_number and delivery.stage in UNMERGED:
            records.wake(change, run, change.settings.delivery_poll)


def give_up(change: Change, run: Run, why: str) -> None:
    """For a run that a person closes or defers. Its pull request, if any, stays as it is."""
    require_no_merge(change, run)
    if (delivery := records.of(change.session, run)) and delivery.stage in UNMERGED:
        records.move(change, delivery, Stage.CLOSED, why)


def before_more_work(change: Change, run: Run) -> None:
    """For a run that is extended by hand."""
    require_no_merge(change, run)
    if delivery := records.of(change.session, run):
        if delivery.stage not in UNMERGED:
            raise wrong_state(f"The work of {run.run_id} is {delivery.stage}. Start a new run.")
        records.leave_queue(change, delivery, "the run has more to do")
        records.wake(change, run)


def before_retry(change: Change, delivery: Delivery) -> None:
    delivery.aside_until = None
    if delivery.stage == Stage.CLOSED:
        delivery.pull_number = delivery.pull_url = delivery.described = None
        is_stacked = delivery.parent_key and not delivery.commits
        records.move(change, delivery, Stage.STACKED if is_stacked else Stage.WORKING, "retried")
    change.moved_runs[delivery.run] = change.actor  # It may have been merged since it ended.
    records.wake(change, delivery.run)


def require_no_merge(change: Change, run: Run) -> None:
    if run.options.has_delivery and steps.under_way(change.session, run, Action.MERGE):
        raise wrong_state(f"Run {run.run_id} is being merged. Wait until that has ended.")
