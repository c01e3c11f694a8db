"""Whether a task that a worker claims may start. This holds while the policy worker is down."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple

from coordinator.engine.rules import accounts, allowances, graph, providers
from coordinator.engine.rules.accounts import Month
from coordinator.engine.rules.effects import Effects
from coordinator.engine.rules.providers import Providers
from coordinator.engine.rules.states import dispatch_of
from coordinator.store.values import Wait
from wavelease.api import lanes
from wavelease.api.report import HarnessReport, RunStatus, TaskStatus

if TYPE_CHECKING:
    from coordinator.store.tables import Attempt, Task

# An approval is used up by the task's start. It then covers the retries that follow by themselves.
_APPROVAL_USED = datetime(9000, 1, 1, tzinfo=UTC)
_OFFERED_SOONEST, _OFFERED_LATEST = timedelta(seconds=5), timedelta(minutes=2)


class Ceiling(NamedTuple):
    key: str
    room: int
    """For more attempts, once those that have waited longer have had theirs."""
    words: str


@dataclass(frozen=True)
class Situation:
    """What bears on a task's next attempt, beside its own row and its run's."""

    attempts: Sequence[Attempt] = ()
    """Its earlier ones, the oldest first."""
    hold: str | None = None
    providers: Providers = field(default_factory=Providers)
    month: Month | None = None


def unwanted(effects: Effects, task: Task, harnesses: Sequence[HarnessReport]) -> str | None:
    """Why the message was out of date, or reached the wrong worker."""
    run = task.run
    if task.status != TaskStatus.QUEUED:
        return f"the task is {task.status}"
    if wanted := lanes.parts(task.queue)[1]:
        fit = (one for one in harnesses if one.problem is None)
        names = [h.name for h in fit if wanted in (h.name, h.default and lanes.ANY_HARNESS)]
        if not names:
            return "this worker does not have its harness"  # The reconciler publishes it again.
        task.harness = names[0]
        providers.keep_harness(effects, task)
    if run.status != RunStatus.RUNNING or run.awaits_reservation or run.out_of_budget:
        return _back_to_the_backlog(effects, task)
    return None


def refusal(
    effects: Effects, task: Task, situation: Situation, ceilings: Sequence[Ceiling]
) -> str | None:
    """Why a wanted task may not start. It is then left waiting for that to change."""
    if graph.hold_for_a_person(effects, task, situation.hold):
        return task.note
    return (
        wait_for_its_provider(effects, task, situation)
        or _over_budget(effects, task, situation.month)
        or _without_room(effects, task, ceilings)
    )


def wait_for_its_provider(effects: Effects, task: Task, situation: Situation) -> str | None:
    if delay := providers.delay(effects, task, situation.providers, situation.attempts):
        wait(effects, task, Wait.BACKOFF, delay.reason)
        task.not_before = delay.until
    return delay.reason if delay else None


def too_heavy(effects: Effects, task: Task, worker: str, lack: str) -> str:
    """It is offered again to any worker, less often the longer its run stands still."""
    reason = f"waits for a worker with room for {task.spec.weight} work: {worker} has {lack}"
    wait(effects, task, Wait.BACKOFF, reason)
    standstill = effects.now - (task.run.last_claim_at or task.run.created_at)
    task.not_before = effects.now + min(max(standstill / 10, _OFFERED_SOONEST), _OFFERED_LATEST)
    return reason


def wait(effects: Effects, task: Task, for_what: Wait, reason: str) -> str:
    if for_what == Wait.LEASE:
        effects.move(task, TaskStatus.WAITING, reason, for_what)
        return reason
    effects.step_aside(task)
    effects.move(task, TaskStatus.WAITING, reason, for_what)
    task.note = reason
    return reason


def start(effects: Effects, attempt: Attempt, situation: Situation) -> None:
    """The attempt is new, and its task has its lease."""
    task, saved = attempt.task, last_with_work(situation.attempts)
    if not (saved and saved.finished):
        task.result = None
    task.attempts, task.verdict, task.findings = attempt.number, None, []
    task.approved_until = _APPROVAL_USED if task.spec.approval else None
    task.run.last_claim_at = effects.now
    with accounts.recounting(effects, attempt):
        attempt.deadline = effects.now + timedelta(seconds=effects.settings.lost_after)
    if dispatch_of(task.run.options).has_checkouts:
        allowances.top_up(effects, attempt, situation.month)
    again = f" attempt {attempt.number}" if attempt.number > 1 else ""
    effects.move(task, TaskStatus.RUNNING, f"started{again} on {attempt.worker}")


def last_with_work(attempts: Sequence[Attempt]) -> Attempt | None:
    return next((attempt for attempt in reversed(attempts) if attempt.commit), None)


def _over_budget(effects: Effects, task: Task, month: Month | None) -> str | None:
    found = accounts.of_task(task, month)
    spent = {account.level for account in found if account.exhausted}
    if "task" in spent:
        graph.block(effects, task, Wait.BUDGET, "its budget is spent")
    elif spent:
        task.run.out_of_budget = True
        effects.step_all_aside(task.run)
        effects.review(task.run)
        return _back_to_the_backlog(effects, task)
    elif any(account.is_too_low_for(task) for account in found):
        reason = "its next model call could cost more than is left of the budget"
        graph.block(effects, task, Wait.BUDGET, reason)
    return task.note if task.wait else None


def _without_room(effects: Effects, task: Task, ceilings: Sequence[Ceiling]) -> str | None:
    if full := next((ceiling for ceiling in ceilings if ceiling.room <= 0), None):
        task.bottleneck, task.waiting_since = full.key, task.waiting_since or effects.now
        return wait(effects, task, Wait.ROOM, f"waits for room: {full.words}")
    return None


def _back_to_the_backlog(effects: Effects, task: Task) -> str:
    task.published = False
    effects.queues.add(task.queue)
    if task.run.out_of_budget:
        return "the budget is spent"
    return "the run awaits its reservation" if task.run.awaits_reservation else "the run is paused"
