"""The policy worker's look at one run. It reads all afresh, and does only what is missing."""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, and_, select
from sqlalchemy.orm import Session

from coordinator.engine.core import jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change, label
from coordinator.engine.lifecycle import progress, steering
from coordinator.engine.lifecycle.transaction import changing_for_job
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.store.columns import new_id
from coordinator.store.tables import Attempt, Job, JobKind, Run, Task, Wait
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
            steering.update_pause(change, run)
        return f"the run is {run.status}" + (f": {run.pause_reason}" if run.pause_reason else "")


def review_runs_out_of_budget(session: Session, tenant: str, now: datetime) -> None:
    """They may be in other scopes, so each gets a job, which the reconciler publishes."""
    stuck = select(Task.run_key).filter_by(
        tenant=tenant, status=TaskStatus.BLOCKED, wait=Wait.BUDGET
    )
    waiting = select(Run).filter_by(tenant=tenant).where(Run.out_of_budget | Run.key.in_(stuck))
    for run in session.scalars(waiting).all():
        job = Job(tenant=tenant, id=new_id("job"), kind=JobKind.REVIEW, due_at=now)
        job.subject, job.run_key, job.label = run.key, run.key, label(run.run_id)
        session.add(job)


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
