"""What follows when an attempt, a task or a run ends."""

from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.runs import states
from coordinator.runs.change import Change, label
from coordinator.runs.queries import downstream, has_task
from coordinator.runs.states import IDLE, LIVE, OPEN_RUN, UNDONE
from coordinator.store.tables import Attempt, Dependency, JobKind, Task, Wait
from wavelease.durations import format_duration
from wavelease.report import Outcome, RunStatus, TaskStatus, Verdict
from wavelease.text import cut

_MAX_ERROR = 8_000
# A lander that froze before its push is fenced off for this long.
LANDED_REFS_KEPT = timedelta(days=1)


def end_attempt(
    change: Change, attempt: Attempt, outcome: Outcome, error: str | None = None, cap: str = ""
) -> None:
    """The one way out of an attempt, so that each frees its lease. `cap` rules out a retry."""
    task = attempt.task
    attempt.outcome, attempt.ended_at, attempt.deadline = outcome, change.now, None
    attempt.error = cut(error, _MAX_ERROR) if error else None
    change.ledger.release(task.id)
    if outcome == Outcome.SUCCEEDED:
        _succeed(change, task)
        return

    change.record(task.run, f"attempt.{outcome}", f"attempt {attempt.number}: {outcome}", task)
    history = _history(change.session, task)
    if task.run.cancelling:
        change.move(task, TaskStatus.CANCELLED, "cancelled")
    elif reason := cap or states.cap_reached(history, task.max_attempts):
        fail_task(change, task, reason)
    elif delay := states.retry_delay(history):
        message = f"tries again in {format_duration(delay.total_seconds())}"
        change.move(task, TaskStatus.WAITING, message, Wait.BACKOFF)
        task.not_before = change.now + delay
    else:
        change.move(task, TaskStatus.QUEUED, "queued for another attempt")


def fail_task(change: Change, task: Task, reason: str) -> None:
    change.move(task, TaskStatus.FAILED, f"failed: {reason}")
    task.note = reason
    for dependent in downstream(change.session, task):
        if dependent.status == TaskStatus.PENDING:
            change.move(dependent, TaskStatus.SKIPPED, f"skipped, as {task.alias} failed")
            dependent.note = f"{task.alias} failed"


def end_finished_runs(change: Change) -> None:
    while change.moved_runs:
        _, run = change.moved_runs.popitem()
        if run.status not in OPEN_RUN or has_task(change.session, run, (*IDLE, *LIVE)):
            continue
        if not has_task(change.session, run, UNDONE):
            status = RunStatus.COMPLETED
        else:
            status = RunStatus.CANCELLED if run.cancelling else RunStatus.FAILED
        change.move_run(run, status, status)
        change.ledger.release(run.key)
        run.awaits_reservation = False
        if run.source:
            due = change.now + LANDED_REFS_KEPT
            change.add_job(JobKind.DROP_REFS, run.key, label(run.run_id), due)


def _succeed(change: Change, task: Task) -> None:
    if task.verdict == Verdict.FAIL:
        fail_task(change, task, "its verdict is FAIL")
        return
    message = f"landed {task.commit[:10]}" if task.commit else "done"
    change.move(task, TaskStatus.DONE, f"{message}: {task.verdict}" if task.verdict else message)
    below = select(Task).join(Dependency, Dependency.task_id == Task.id)
    for dependent in change.session.scalars(below.where(Dependency.needs_id == task.id)).all():
        dependent.unmet -= 1
        if not dependent.unmet and dependent.status == TaskStatus.PENDING:
            change.move(dependent, TaskStatus.QUEUED, "its dependencies are done")


def _history(session: Session, task: Task) -> list[states.Ended]:
    query = select(Attempt).where(Attempt.task_id == task.id, Attempt.number > task.forgiven)
    return [
        states.Ended(attempt.outcome, attempt.ended_at, attempt.conflicted)
        for attempt in session.scalars(query.order_by(Attempt.number))
        if attempt.outcome and attempt.ended_at
    ]
