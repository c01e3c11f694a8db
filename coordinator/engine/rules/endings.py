"""How an attempt ends, and whether its task gets another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import takewhile
from typing import TYPE_CHECKING

from coordinator.engine.rules import accounts, budgets, graph, providers
from coordinator.engine.rules.claims import Situation
from coordinator.engine.rules.effects import Effects
from coordinator.engine.rules.states import backoff
from coordinator.store.values import Halt, Wait
from wavelease.api.report import Outcome, RunStatus, TaskStatus, Verdict
from wavelease.api.wire import Trouble
from wavelease.base import paths
from wavelease.base.durations import format_duration
from wavelease.base.text import counted, cut
from wavelease.plan.roster import Role

if TYPE_CHECKING:
    from coordinator.store.tables import Attempt, Run, Task

_MOST_LOST_IN_A_ROW = 5
_MOST_CONFLICTS = 3
_LONGEST_DEFERRAL = timedelta(days=1)
_MAX_ERROR = 8_000


@dataclass(frozen=True)
class End:
    outcome: Outcome
    error: str | None = None
    terminated: bool = False
    retry_after: float | None = None
    trouble: Trouble | None = None


CANCELLED = End(Outcome.STOPPED, "the run was cancelled")


def stop_running(effects: Effects, attempt: Attempt) -> None:
    """Its agent has ended, so it has no deadline, counts toward no ceiling and holds no money."""
    if attempt.deadline:
        with accounts.recounting(effects, attempt):
            attempt.deadline, attempt.stalled = None, False
        effects.stopped.append(attempt)


def close(effects: Effects, attempt: Attempt, end: End, leased: list[str]) -> None:
    """The one way out of an attempt, so that each frees its lease."""
    task, outcome = attempt.task, end.outcome
    stop_running(effects, attempt)
    attempt.outcome, attempt.ended_at = outcome, effects.now
    attempt.error = cut(end.error, _MAX_ERROR) if end.error else None
    goes_on = attempt.commit and outcome != Outcome.SUCCEEDED and attempt.halt != Halt.NEW_PATHS
    if task.harness and goes_on:
        # The next attempt goes on from this work, so it needs what this one came to lease.
        task.writes = paths.coarsened(task.writes + leased)
    effects.release(task)
    if end.trouble == Trouble.BRANCH_LACKS_WORK:
        effects.check_branch(task.run)
    if outcome == Outcome.LOST:
        budgets.book_as_lost(effects, attempt)
    if outcome == Outcome.SUCCEEDED:
        budgets.note_if_unmetered(effects, attempt)
    else:
        effects.record(task.run, f"attempt.{outcome}", f"attempt {attempt.number}: {outcome}", task)


def objection(task: Task) -> str | None:
    """Why a check that has run to its end does not pass."""
    if task.verdict == Verdict.FAIL:
        return "its verdict is FAIL"
    grave = task.role == Role.CHECKER and any(one.severity == "P0" for one in task.findings)
    return "it found a P0" if grave else None


def try_again(effects: Effects, task: Task, end: End, situation: Situation) -> str | None:
    """After an attempt that did not succeed. Returns why the task must fail, if it must."""
    history, policy = situation.attempts[task.forgiven :], task.run.options.on_attempt_cap
    deferrals = len(_streak(history, Outcome.DEFERRED))
    delay = backoff(deferrals, longest=300) if deferrals else None
    if delay and end.retry_after is not None:
        delay = max(delay, timedelta(seconds=end.retry_after))
        providers.cool_down(effects, task, effects.now + delay)
    if task.run.cancelling:
        effects.move(task, TaskStatus.CANCELLED, "cancelled")
    elif reason := _at_cap(task, end, history):
        if policy == "fail":
            return reason
        alone = end.terminated or policy == "park"
        graph.block(effects, task, Wait.PARKED if alone else Wait.ATTEMPT_CAP, reason)
    elif delay:
        if task.choice is not None and (
            sooner := providers.delay(effects, task, situation.providers, situation.attempts)
        ):
            delay = min(delay, sooner.until - effects.now)
        message = f"tries again in {format_duration(delay.total_seconds())}"
        effects.move(task, TaskStatus.WAITING, message, Wait.BACKOFF)
        task.not_before = effects.now + delay
    else:
        graph.make_ready(effects, task, "queued for another attempt", situation.hold)
    return None


def cap_reached(history: Sequence[Attempt], max_attempts: int) -> str | None:
    """Why a task with these attempts, oldest first, may not have another."""
    failures = sum(one.outcome == Outcome.FAILED for one in history)
    deferred = [one.ended_at for one in _streak(history, Outcome.DEFERRED) if one.ended_at]
    if failures >= max_attempts:
        return f"{counted(failures, 'attempt')} failed"
    if len(_streak(history, Outcome.LOST)) >= _MOST_LOST_IN_A_ROW:
        return f"{_MOST_LOST_IN_A_ROW} attempts in a row lost their worker"
    if sum(one.conflicted for one in history) >= _MOST_CONFLICTS:
        return f"{_MOST_CONFLICTS} attempts ended in a merge conflict"
    if deferred and deferred[0] - deferred[-1] >= _LONGEST_DEFERRAL:
        return "it has been deferred for a day"
    return None


def status_at_the_end(run: Run, has_undone: bool) -> RunStatus:
    if not has_undone:
        return RunStatus.COMPLETED
    return RunStatus.CANCELLED if run.cancelling else RunStatus.FAILED


def _at_cap(task: Task, end: End, history: Sequence[Attempt]) -> str | None:
    if end.terminated:
        return "an operator terminated it"
    if end.trouble == Trouble.CANNOT_START:
        return "its `setup` or `verify` cannot be started"
    if (reason := cap_reached(history, task.max_attempts)) and task.forgiven:
        reason += f", after {counted(task.forgiven, 'earlier attempt')}"
    return reason


def _streak(history: Sequence[Attempt], outcome: Outcome) -> list[Attempt]:
    """The latest attempts that all had this outcome, newest first."""
    return list(takewhile(lambda one: one.outcome == outcome, reversed(history)))
