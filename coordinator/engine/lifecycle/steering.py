"""Pauses, resumes and cancels a run, for a person's command and for the policy worker alike."""

from sqlalchemy import select

from coordinator.engine.core import decisions, jobs
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import leases_of, live_attempt, tasks_of
from coordinator.engine.lifecycle import endings, line, progress
from coordinator.engine.rules.endings import CANCELLED
from coordinator.engine.rules.states import IDLE, OPEN_RUN
from coordinator.store.tables import Decision, Job, JobKind, LeaseState, Run
from wavelease.api.decisions import DecisionClass
from wavelease.api.report import MANUAL, RunStatus, TaskStatus

_PAUSING_JOBS = {
    JobKind.SETTLE_BRANCH: DecisionClass.BRANCH,
    JobKind.MATCH_BRANCH: DecisionClass.RESTORED,
}


def pausing_decision(change: Change, run: Run) -> Decision | None:
    query = select(Decision).filter_by(run_key=run.key, applied=False, pauses=True)
    return change.session.scalars(query.order_by(Decision.created_at).limit(1)).first()


def unsettled(change: Change, run: Run) -> str | None:
    """While its record is being brought in step with its branch, the class of that decision."""
    query = select(Job.kind).where(Job.run_key == run.key, Job.kind.in_(_PAUSING_JOBS))
    kind = change.session.scalar(query.limit(1))
    return _PAUSING_JOBS[kind] if kind else None


def update_pause(change: Change, run: Run) -> None:
    """A run is paused for as long as a person, or any decision, wants it so."""
    if run.status not in OPEN_RUN or run.cancelling:
        return
    decision = pausing_decision(change, run)
    cause = decision.class_ if decision else unsettled(change, run)
    reason = cause or run.held_as
    if reason and run.status == RunStatus.RUNNING:
        change.move_run(
            run, RunStatus.PAUSED, "paused" if reason == MANUAL else f"paused: {reason}"
        )
        change.step_all_aside(run)
        change.run_changed(run)
    elif not reason and run.status == RunStatus.PAUSED:
        change.move_run(run, RunStatus.RUNNING, "resumed")
        line.rejoin(change, run)
        change.run_changed(run)
    run.pause_reason = reason


def cancel(change: Change, run: Run, why: str = "") -> None:
    run.cancelling = True
    change.record(run, "run.cancelling", f"is being cancelled{f': {why}' if why else ''}")
    decisions.withdraw_moot(change, run)
    for feature in change.features:
        feature.run_cancelling(change, run)
    cancel_idle_tasks(change, run)
    for task in tasks_of(change.session, run, [TaskStatus.LANDING]):
        if task.note:  # Its landing is held up. The next try gives it up, so make that now.
            jobs.hurry(
                change.session, Job.subject == live_attempt(change.session, task).id, change.now
            )
    change.moved_runs[run] = change.actor


def stop_as_answered(change: Change, decision: Decision, fails_task: bool = True) -> None:
    assert decision.run is not None
    if (task := decision.task) and fails_task:
        progress.fail(change, task, (task.note or "").partition(", so ")[0])
    cancel(change, decision.run, f"{decision.closed_by} answered stop")


def cancel_idle_tasks(change: Change, run: Run) -> None:
    for lease in leases_of(change.session, run):
        if lease.state == LeaseState.HELD and not (lease.task and lease.task.status in IDLE):
            continue
        if lease.task and lease.task.status == TaskStatus.LANDING:
            # No lander has been told of it, so there is no landing to wait for.
            attempt = live_attempt(change.session, lease.task)
            endings.end_attempt(change, attempt, CANCELLED)
        else:
            change.ledger.release(lease.owner)
    for task in tasks_of(change.session, run, IDLE):
        change.move(task, TaskStatus.CANCELLED, "cancelled")
