"""What someone who directs a fleet needs to see, with nothing that an agent wrote in its work."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from coordinator.access.principal import Capability, Principal
from coordinator.backend import Backend
from coordinator.decisions.inbox import by_urgency
from coordinator.delivery import records as deliveries
from coordinator.runs.queries import find_to_mask
from coordinator.runs.states import OPEN_RUN
from coordinator.runs.summaries import quiet_for, summarise
from coordinator.runs.waiting import Reasons
from coordinator.store.database import clock
from coordinator.store.tables import Attempt, Run, Task
from coordinator.watching.queues import cool_downs
from wavelease.durations import format_duration
from wavelease.oversight import Board, Rollup, Stuck
from wavelease.report import TaskStatus

_MOST_BLOCKED = 100
_NOT_STARTED = (TaskStatus.PENDING, TaskStatus.QUEUED, TaskStatus.WAITING)


def board(backend: Backend, principal: Principal, initiative: str | None = None) -> Board:
    principal.require(Capability.READ_SUMMARIES)
    runs = select(Run).where(Run.tenant == principal.tenant, Run.status.in_(OPEN_RUN))
    runs = runs.where(Run.initiative.has(name=initiative)) if initiative else runs
    with backend.database.read() as session:
        return Board(
            decisions=by_urgency(session, principal, initiative=initiative),
            runs=[
                _roll_up(backend, session, run, principal)
                for run in session.scalars(runs.order_by(Run.created_at))
            ],
            cool_downs=cool_downs(session, principal.tenant, clock(session)),
        )


def rollup(backend: Backend, principal: Principal, run_id: str) -> Rollup:
    principal.require(Capability.READ_SUMMARIES)
    with backend.database.read() as session:
        return _roll_up(backend, session, find_to_mask(session, principal, run_id), principal)


def _roll_up(backend: Backend, session: Session, run: Run, reader: Principal) -> Rollup:
    summary, reasons, now = (
        summarise(session, run, backend.settings, reader),
        Reasons(session, run),
        clock(session),
    )
    counts = summary.summary
    attempts = select(Attempt).join(Task).where(Task.run_key == run.key)
    stalled = attempts.where(Attempt.deadline.is_not(None), Attempt.stalled)
    outcomes = attempts.with_only_columns(Attempt.outcome, func.count()).group_by(Attempt.outcome)
    blocked = select(Task).filter_by(run_key=run.key, status=TaskStatus.BLOCKED)
    queued = select(func.count()).where(Task.run_key == run.key, Task.status == TaskStatus.QUEUED)
    ready = session.scalar(queued) or 0 if run.hosted else counts[TaskStatus.QUEUED]
    silence = f"its driver has been quiet for {format_duration(quiet_for(session, run))}"
    idle = [Stuck(run_id=run.run_id, alias=None, reason=silence)] if summary.driver_quiet else []
    return Rollup(
        **dict(summary),
        ready=ready,
        running=counts[TaskStatus.RUNNING] + counts[TaskStatus.LANDING],
        waiting=sum(counts[status] for status in _NOT_STARTED) - ready,
        stalled=idle
        + [
            Stuck(
                run_id=run.run_id,
                alias=attempt.task.alias,
                reason=f"silent for {format_duration((now - attempt.quiet_since).total_seconds())}",
            )
            for attempt in session.scalars(stalled)
            if attempt.quiet_since
        ],
        blocked=[
            Stuck(
                run_id=run.run_id,
                alias=task.alias,
                reason=task.note or "",
                decision_id=reasons.decisions.get(task.id),
            )
            for task in session.scalars(blocked.order_by(Task.position).limit(_MOST_BLOCKED))
        ]
        + reasons.unserved()
        + _stuck_delivery(session, run),
        attempts={outcome: number for outcome, number in session.execute(outcomes) if outcome},
    )


def _stuck_delivery(session: Session, run: Run) -> list[Stuck]:
    delivery = deliveries.of(session, run)
    if not (delivery and delivery.waiting_on and delivery.needs_a_person):
        return []
    return [Stuck(run_id=run.run_id, alias=None, reason=delivery.waiting_on)]
