"""The policy worker's look at one run. It reads all afresh, and does only what is missing."""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, and_, select

from coordinator.engine.core import decisions, jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.kinds import QUESTION
from coordinator.engine.core.queries import tasks_of
from coordinator.engine.decisions import attempt_cap, budget, task_approval
from coordinator.engine.lifecycle import progress, steering
from coordinator.engine.lifecycle.transaction import changing_for_job
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.store.tables import Attempt, Run, Wait
from wavelease.api.report import TaskStatus
from wavelease.base.durations import format_duration
from wavelease.settings import Settings


def review(backend: Backend, job: jobs.Taken) -> str:
    with changing_for_job(backend, job) as change:
        run = change.session.get_one(Run, job.subject)
        if jobs.done(change.session, job) and run.status in OPEN_RUN and not run.cancelling:
            _mark_stalls(change, run)
            progress.apply_holds(change, run)
            for feature in change.features:
                feature.review(change, run)
            _review_blocked_tasks(change, run)
            budget.review_run(change, run, list(decisions.pending(change, run)))
            steering.update_pause(change, run)
        return f"the run is {run.status}" + (f": {run.pause_reason}" if run.pause_reason else "")


def newly_stalled(now: datetime, settings: Settings) -> ColumnElement[bool]:
    long_ago = now - timedelta(seconds=settings.stall_after)
    return and_(Attempt.deadline.is_not(None), ~Attempt.stalled, Attempt.quiet_since < long_ago)


def _mark_stalls(change: Change, run: Run) -> None:
    settings = change.settings
    quiet = select(Attempt).where(newly_stalled(change.now, settings))
    ours = quiet.where(Attempt.task.has(run_key=run.key)).with_for_update(skip_locked=True)
    for attempt in change.session.scalars(ours).all():
        attempt.stalled = True
        after, limit = map(format_duration, (settings.stall_after, settings.stall_limit))
        message = f"has printed nothing for {after}, and will be ended at {limit}"
        change.record(run, "task.stalled", message, attempt.task)


def _review_blocked_tasks(change: Change, run: Run) -> None:
    asked = {one.task_id: one for one in decisions.pending(change, run) if one.kind != QUESTION}
    for task in tasks_of(change.session, run, [TaskStatus.BLOCKED]):
        if task.wait == Wait.BUDGET:
            budget.review_task(change, task, asked.get(task.id))
        elif task.id in asked:
            continue
        elif task.wait in (Wait.ATTEMPT_CAP, Wait.PARKED):
            attempt_cap.ask(change, task)
        elif task.wait == Wait.APPROVAL:
            task_approval.ask(change, task)
