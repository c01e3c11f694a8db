"""The checks inside a claim. They hold while the policy worker is down."""

from datetime import datetime

from coordinator.access.tenants import lock_tenant
from coordinator.engine.core.change import Change
from coordinator.engine.leases import locks
from coordinator.engine.lifecycle import line, progress
from coordinator.engine.limits import accounts, ceilings, fallbacks
from coordinator.store.tables import Task, Wait
from wavelease.api.report import RunStatus, TaskStatus


def refusal(change: Change, task: Task) -> str | None:
    """Why a queued task may not start. It is then left waiting for that to change."""
    run = task.run
    if run.status != RunStatus.RUNNING or run.awaits_reservation or run.out_of_budget:
        return _back_to_the_backlog(change, task)
    for feature in change.features:
        feature.claiming(change, task)
    if progress.hold_for_a_person(change, task):
        return task.note
    if reason := wait_for_its_provider(change, task):
        return reason

    if ceilings.spans_scopes(change, task):
        lock_tenant(change.session, task.tenant)
    found = accounts.of_task(change.session, task, change.now)
    spent = {account.level for account in found if account.exhausted}
    if "task" in spent:
        progress.block(change, task, Wait.BUDGET, "its budget is spent")
        return task.note
    if spent:
        run.out_of_budget = True
        line.step_all_aside(change, run)
        change.review(run)
        return _back_to_the_backlog(change, task)
    if any(account.is_too_low_for(task) for account in found):
        reason = "its next model call could cost more than is left of the budget"
        progress.block(change, task, Wait.BUDGET, reason)
        return reason
    if ceiling := ceilings.in_the_way(change, task):
        task.bottleneck, task.waiting_since = ceiling.key, task.waiting_since or change.now
        change.without_a_line.discard(ceiling.key)
        return _wait(change, task, Wait.ROOM, f"waits for room: {ceiling.words}")
    if obstacle := locks.ask(change, task):
        return _wait(change, task, Wait.LOCK, f"waits for {obstacle}")
    return None


def wait_for_its_provider(change: Change, task: Task) -> str | None:
    delay = fallbacks.delay(change, task)
    return _wait(change, task, Wait.BACKOFF, delay.reason, delay.until) if delay else None


def _back_to_the_backlog(change: Change, task: Task) -> str:
    task.published = False
    change.queues.add(task.queue)
    if task.run.out_of_budget:
        return "the budget is spent"
    return "the run awaits its reservation" if task.run.awaits_reservation else "the run is paused"


def _wait(
    change: Change, task: Task, wait: Wait, reason: str, not_before: datetime | None = None
) -> str:
    if lease := change.ledger.get(task.id):
        change.ledger.step_aside(lease)
    change.move(task, TaskStatus.WAITING, reason, wait)
    task.note, task.not_before = reason, not_before
    return reason
