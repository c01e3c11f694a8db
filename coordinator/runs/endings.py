"""What follows when an attempt or a run ends."""

from datetime import timedelta

from sqlalchemy import bindparam, delete, exists, select
from sqlalchemy.orm import Session

from coordinator.decisions import records
from coordinator.delivery import deployments
from coordinator.delivery import endings as deliveries
from coordinator.leases import locks
from coordinator.notifications import outbox
from coordinator.policy import budgets, ceilings, cool_downs, fallbacks, limits
from coordinator.runs import progress, states
from coordinator.runs.change import Change
from coordinator.runs.queries import AWAITS_A_FIX, has_task
from coordinator.runs.states import IDLE, LIVE, OPEN_RUN, UNDONE
from coordinator.store.statements import one_of
from coordinator.store.tables import Attempt, Conversation, JobKind, Purpose, Run, Task, Wait
from wavelease import paths
from wavelease.durations import format_duration
from wavelease.plan.roster import Role
from wavelease.report import Outcome, RunStatus, TaskStatus, Verdict
from wavelease.text import counted, cut
from wavelease.wire import Trouble

_MAX_ERROR = 8_000
# A lander that froze before its push is fenced off for this long.
LANDED_REFS_KEPT = timedelta(days=1)
_HAS_OPEN_TASK = select(
    exists().where(Task.run_key == bindparam("run_key"), one_of(Task.status, (*IDLE, *LIVE)))
)


def stop_running(change: Change, attempt: Attempt) -> None:
    """Its agent has ended, so it has no deadline, counts toward no ceiling and holds no money."""
    if attempt.deadline:
        attempt.deadline, attempt.stalled = None, False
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
    if task.purpose == Purpose.DEPLOY:
        deployments.end(change, task, outcome)
    if outcome == Outcome.LOST:
        budgets.book_as_lost(change, attempt)
    if outcome == Outcome.SUCCEEDED:
        budgets.note_if_unmetered(change, attempt)
        if task.harness:
            change.session.execute(delete(Conversation).filter_by(task_id=task.id))
        _succeed(change, task)
        return

    change.record(task.run, f"attempt.{outcome}", f"attempt {attempt.number}: {outcome}", task)
    if task.run.hosted and outcome == Outcome.FAILED:
        progress.fail(change, task, "its driver said so")
        return
    history = [] if task.run.hosted else _history(change.session, task)
    delay = states.retry_delay(history)
    if delay and retry_after is not None:
        delay = max(delay, timedelta(seconds=retry_after))
        cool_downs.begin(change, task, fallbacks.provider_of(task), change.now + delay)
    if task.run.cancelling:
        change.move(task, TaskStatus.CANCELLED, "cancelled")
    elif task.purpose == Purpose.DEPLOY:
        progress.hold_for_a_person(change, task)  # Its approval is used up.
    elif terminated:
        _at_cap(change, task, "an operator terminated it", alone=True)
    elif trouble == Trouble.CANNOT_START:
        cause = "its `setup` or `verify` cannot be started"
        _at_cap(change, task, cause, alone=task.run.options.on_attempt_cap == "park")
    elif reason := states.cap_reached(history, task.max_attempts):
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
        if not session.connection().scalar(_HAS_OPEN_TASK, {"run_key": run.key}):
            undone = has_task(session, run, UNDONE, ~Task.waived)
            unfinished = RunStatus.CANCELLED if run.cancelling else RunStatus.FAILED
            if undone and run.hosted and not run.cancelling:
                continue  # It stays open, to be extended.
            status = unfinished if undone else RunStatus.COMPLETED
            if status == RunStatus.COMPLETED and _is_unchecked(change, run):
                if not run.cancelling:
                    change.check_branch(run)
                    continue
                status = RunStatus.CANCELLED
            if ending := deliveries.after_its_tasks(change, run, status):
                end_run(change, run, ending)
        elif _has_a_budget(change, run) and has_task(
            session, run, [TaskStatus.BLOCKED], Task.wait == Wait.BUDGET
        ):
            change.review(run)  # It may have been the last that could go on within the budget.
        elif _may_fix(run) and has_task(session, run, [TaskStatus.BLOCKED], AWAITS_A_FIX):
            change.review(run)  # The checker that a fix cycle was waiting for may have ended.


def end_run(change: Change, run: Run, status: RunStatus) -> None:
    records.withdraw_moot(change, run)
    change.move_run(run, status, status)
    change.ledger.release(run.key)
    run.awaits_reservation = run.out_of_budget = False
    outbox.tell(change, f"run.{status}", run)
    deliveries.after_its_run(change, run)
    if run.source:
        change.add_job(JobKind.DROP_REFS, run.key, run, due=change.now + LANDED_REFS_KEPT)


def _is_unchecked(change: Change, run: Run) -> bool:
    """Whether its branch may have lost work. A delivery looks at the branch for itself."""
    return bool(run.tips) and not run.options.has_delivery and run.key not in change.seen_whole


def _has_a_budget(change: Change, run: Run) -> bool:
    monthly = limits.limits_of(change.session, run.tenant).monthly_usd
    return bool(run.budget_usd or run.budget_tokens or monthly)


def _may_fix(run: Run) -> bool:
    return run.has_models if run.options.fix is None else bool(run.options.fix)


def _at_cap(change: Change, task: Task, reason: str, alone: bool) -> None:
    if task.run.options.on_attempt_cap == "fail":
        progress.fail(change, task, reason)
    else:
        progress.block(change, task, Wait.PARKED if alone else Wait.ATTEMPT_CAP, reason)


def _succeed(change: Change, task: Task) -> None:
    grave = task.role == Role.CHECKER and any(one.severity == "P0" for one in task.findings)
    judged_elsewhere = task.run.hosted or task.purpose == Purpose.GATE
    if judged_elsewhere or (task.verdict != Verdict.FAIL and not grave):
        message = f"landed {task.commit[:10]}" if task.commit else "done"
        progress.complete(change, task, f"{message}: {task.verdict}" if task.verdict else message)
        return
    reason = "its verdict is FAIL" if task.verdict == Verdict.FAIL else "it found a P0"
    if _may_fix(task.run) and task.purpose != Purpose.VERIFY:
        progress.block(change, task, Wait.FIX, f"{reason}, so it waits for a fix")
    else:
        progress.fail(change, task, reason)


def _history(session: Session, task: Task) -> list[states.Ended]:
    query = select(Attempt).where(Attempt.task_id == task.id, Attempt.number > task.forgiven)
    return [
        states.Ended(attempt.outcome, attempt.ended_at, attempt.conflicted)
        for attempt in session.scalars(query.order_by(Attempt.number))
        if attempt.outcome and attempt.ended_at
    ]
