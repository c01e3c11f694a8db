"""What follows when an attempt or a run ends."""

from datetime import timedelta

from sqlalchemy import Boolean, bindparam, case, delete, exists, select
from sqlalchemy.orm import Session

from coordinator.engine.core import decisions, rules
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import AWAITS_A_FIX, has_task
from coordinator.engine.core.rules import IDLE, LIVE, OPEN_RUN, UNDONE
from coordinator.engine.leases import locks
from coordinator.engine.lifecycle import progress
from coordinator.engine.limits import (
    budgets,
    ceilings,
    cool_downs,
    fallbacks,
    holdings,
    tenant_limits,
)
from coordinator.store.statements import one_of
from coordinator.store.tables import Attempt, Conversation, JobKind, Run, Task, Wait
from wavelease.api.report import Outcome, RunStatus, TaskStatus, Verdict
from wavelease.api.wire import Trouble
from wavelease.base import paths
from wavelease.base.durations import format_duration
from wavelease.base.text import counted, cut
from wavelease.plan.roster import Role

_MAX_ERROR = 8_000
# A lander that froze before its push is fenced off for this long.
LANDED_REFS_KEPT = timedelta(days=1)
_ITS_TASKS = exists().where(Task.run_key == bindparam("run_key"))
_AWAITS_OTHERS = _ITS_TASKS.where(
    Task.status == TaskStatus.BLOCKED, AWAITS_A_FIX | (Task.wait == Wait.BUDGET)
)
_WHAT_IS_LEFT = select(
    _ITS_TASKS.where(one_of(Task.status, (*IDLE, *LIVE))),
    case((bindparam("may_wait", type_=Boolean), _AWAITS_OTHERS)),
)


def stop_running(change: Change, attempt: Attempt) -> None:
    """Its agent has ended, so it has no deadline, counts toward no ceiling and holds no money."""
    if attempt.deadline:
        attempt.deadline, attempt.stalled = None, False
        holdings.follow(change.session, attempt)
        if ceilings.may_be_waited_for(change, attempt.task):
            change.freed.update(attempt.ceilings)


def end_attempt(
    change: Change,
    attempt: Attempt,
    outcome: Outcome,
    error: str | None = None,
    *,
    terminated: bool = False,
    retry_after: float | None = None,
    trouble: Trouble | None = None,
) -> None:
    """The one way out of an attempt, so that each frees its lease."""
    task = attempt.task
    stop_running(change, attempt)
    attempt.outcome, attempt.ended_at = outcome, change.now
    attempt.error = cut(error, _MAX_ERROR) if error else None
    if task.harness and attempt.commit and outcome != Outcome.SUCCEEDED:
        # The next attempt goes on from this work, so it needs what this one came to lease.
        task.writes = paths.coarsened(task.writes + change.ledger.held(task))
    change.ledger.release(task.id)
    locks.release(change, task)
    if trouble == Trouble.BRANCH_LACKS_WORK:
        change.check_branch(task.run)
    if outcome == Outcome.LOST:
        budgets.book_as_lost(change, attempt)
    if outcome == Outcome.SUCCEEDED:
        budgets.note_if_unmetered(change, attempt)
        if task.harness:
            change.session.execute(delete(Conversation).filter_by(task_id=task.id))
    else:
        change.record(task.run, f"attempt.{outcome}", f"attempt {attempt.number}: {outcome}", task)
    if any(feature.attempt_ended(change, attempt) for feature in change.features):
        return
    if outcome != Outcome.SUCCEEDED:
        _try_again(change, task, terminated, retry_after, trouble)
    elif reason := objection(task):
        progress.fail(change, task, reason)
    else:
        succeed(change, task)


def objection(task: Task) -> str | None:
    """Why a check that has run to its end does not pass."""
    if task.verdict == Verdict.FAIL:
        return "its verdict is FAIL"
    grave = task.role == Role.CHECKER and any(one.severity == "P0" for one in task.findings)
    return "it found a P0" if grave else None


def succeed(change: Change, task: Task) -> None:
    message = f"landed {task.commit[:10]}" if task.commit else "done"
    progress.complete(change, task, f"{message}: {task.verdict}" if task.verdict else message)


def _try_again(
    change: Change, task: Task, terminated: bool, retry_after: float | None, trouble: Trouble | None
) -> None:
    history = _history(change.session, task)
    delay = rules.retry_delay(history)
    if delay and retry_after is not None:
        delay = max(delay, timedelta(seconds=retry_after))
        cool_downs.begin(change, task, fallbacks.provider_of(task), change.now + delay)
    if task.run.cancelling:
        change.move(task, TaskStatus.CANCELLED, "cancelled")
    elif terminated:
        _at_cap(change, task, "an operator terminated it", alone=True)
    elif trouble == Trouble.CANNOT_START:
        cause = "its `setup` or `verify` cannot be started"
        _at_cap(change, task, cause, alone=task.run.options.on_attempt_cap == "park")
    elif reason := rules.cap_reached(history, task.max_attempts):
        if task.forgiven:
            reason += f", after {counted(task.forgiven, 'earlier attempt')}"
        _at_cap(change, task, reason, alone=task.run.options.on_attempt_cap == "park")
    elif delay:
        if task.choice is not None and (sooner := fallbacks.delay(change, task)):
            delay = min(delay, sooner.until - change.now)
        message = f"tries again in {format_duration(delay.total_seconds())}"
        change.move(task, TaskStatus.WAITING, message, Wait.BACKOFF)
        task.not_before = change.now + delay
    else:
        progress.make_ready(change, task, "queued for another attempt")


def end_finished_runs(change: Change) -> None:
    session = change.session
    while change.moved_runs:
        run, change.actor = change.moved_runs.popitem()
        if run.status not in OPEN_RUN:
            continue
        session.flush()
        which = {"run_key": run.key, "may_wait": may_fix(run) or _has_a_budget(change, run)}
        has_open_task, awaits_others = session.connection().execute(_WHAT_IS_LEFT, which).one()
        if not has_open_task:
            if status := _how_it_ends(change, run):
                end_run(change, run, status)
        elif awaits_others:
            change.review(run)  # The task that a blocked one was waiting for may have ended.


def _how_it_ends(change: Change, run: Run) -> RunStatus | None:
    """Of a run whose tasks have all ended. None if it stays open."""
    status: RunStatus | None = RunStatus.COMPLETED
    if has_task(change.session, run, UNDONE, ~Task.waived):
        status = RunStatus.CANCELLED if run.cancelling else RunStatus.FAILED
    for feature in change.features:
        status = status and feature.run_ending(change, run, status)
    if status == RunStatus.COMPLETED and run.tips and run.key not in change.seen_whole:
        # Its branch may have lost work.
        if run.cancelling:
            return RunStatus.CANCELLED
        change.check_branch(run)
        return None
    return status


def end_run(change: Change, run: Run, status: RunStatus) -> None:
    decisions.withdraw_moot(change, run)
    change.move_run(run, status, status)
    change.ledger.release(run.key)
    run.awaits_reservation = run.out_of_budget = False
    change.announce(f"run.{status}", run)
    for feature in change.features:
        feature.run_ended(change, run)
    if run.source:
        change.add_job(JobKind.DROP_REFS, run.key, run, due=change.now + LANDED_REFS_KEPT)


def _has_a_budget(change: Change, run: Run) -> bool:
    monthly = tenant_limits.limits_of(change.session, run.tenant).monthly_usd
    return bool(run.budget_usd or run.budget_tokens or monthly)


def may_fix(run: Run) -> bool:
    return run.has_models if run.options.fix is None else bool(run.options.fix)


def _at_cap(change: Change, task: Task, reason: str, alone: bool) -> None:
    if task.run.options.on_attempt_cap == "fail":
        progress.fail(change, task, reason)
    else:
        progress.block(change, task, Wait.PARKED if alone else Wait.ATTEMPT_CAP, reason)


def _history(session: Session, task: Task) -> list[rules.Ended]:
    query = select(Attempt).where(Attempt.task_id == task.id, Attempt.number > task.forgiven)
    return [
        rules.Ended(attempt.outcome, attempt.ended_at, attempt.conflicted)
        for attempt in session.scalars(query.order_by(Attempt.number))
        if attempt.outcome and attempt.ended_at
    ]
