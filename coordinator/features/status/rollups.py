"""What is ready, running, stalled and blocked in one run."""

from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.rules.states import dispatch_of
from coordinator.features.status.summaries import summarise
from coordinator.features.status.waiting import Reasons
from coordinator.store.database import clock
from coordinator.store.tables import Attempt, Run, Task
from wavelease.api.directing import Rollup, Stuck
from wavelease.api.report import RunStatus, TaskStatus
from wavelease.base.durations import format_duration

_MOST_BLOCKED = 100
_NOT_STARTED = (TaskStatus.PENDING, TaskStatus.QUEUED, TaskStatus.WAITING)


def roll_up(backend: Backend, session: Session, run: Run, reader: Principal) -> Rollup:
    summary, reasons = summarise(backend, session, run, reader), Reasons(session, run)
    counts = summary.summary
    attempts = select(Attempt).join(Task).where(Task.run_key == run.key)
    stalled = attempts.where(Attempt.deadline.is_not(None), Attempt.stalled)
    outcomes = attempts.with_only_columns(Attempt.outcome, func.count()).group_by(Attempt.outcome)
    blocked = select(Task).filter_by(run_key=run.key, status=TaskStatus.BLOCKED)
    queued = select(func.count()).where(Task.run_key == run.key, Task.status == TaskStatus.QUEUED)
    ready = (
        counts[TaskStatus.QUEUED]
        if dispatch_of(run.options).is_published
        else session.scalar(queued) or 0
    )
    blocked = blocked.order_by(Task.position).limit(_MOST_BLOCKED)
    ended = session.execute(outcomes) if run.last_claim_at else ()
    return Rollup(
        **dict(summary),
        ready=ready,
        running=counts[TaskStatus.RUNNING] + counts[TaskStatus.LANDING],
        waiting=sum(counts[status] for status in _NOT_STARTED) - ready,
        resumable=ready if run.status == RunStatus.PAUSED and not reasons.pausing else 0,
        stalled=[
            Stuck(
                run_id=run.run_id,
                alias=attempt.task.alias,
                reason=f"silent for {_since(session, attempt.quiet_since)}",
            )
            for attempt in (session.scalars(stalled) if run.running else ())
            if attempt.quiet_since
        ],
        blocked=[
            Stuck(
                run_id=run.run_id,
                alias=task.alias,
                reason=task.note or "",
                decision_id=reasons.decisions.get(task.id),
            )
            for task in (session.scalars(blocked) if counts[TaskStatus.BLOCKED] else ())
        ]
        + (reasons.unserved() if ready and run.status == RunStatus.RUNNING else [])
        + [one for feature in backend.features for one in feature.stuck(session, run)],
        attempts={outcome: number for outcome, number in ended if outcome},
    )


def _since(session: Session, then: datetime) -> str:
    return format_duration((clock(session) - then).total_seconds())
