"""Jobs for the policy worker: rows first, published after, and published again until handled."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import uuid4

from sqlalchemy import ColumnElement, delete, or_, select, update
from sqlalchemy.orm import Session

from broker.queues import LANDING_QUEUE, POLICY_QUEUE, Message, job_task
from coordinator.engine.core.backend import Backend
from coordinator.engine.rules.states import backoff
from coordinator.store.database import clock
from coordinator.store.tables import Job, JobKind

POLICY_WORKER = "policy worker"
_SLOW_TO_RETRY = (JobKind.NOTIFY, JobKind.DROP_REFS, JobKind.REMOVE_RUN)


@dataclass(frozen=True)
class Taken:
    id: str
    tenant: str
    subject: str
    payload: str | None
    tries: int


def queue_of(kind: JobKind) -> str:
    return LANDING_QUEUE if kind == JobKind.LAND else POLICY_QUEUE


def under_way(now: datetime) -> ColumnElement[bool]:
    """Due or taken, as against set for later."""
    return or_(Job.due_at <= now, Job.tries > 0)


def message(job: Job) -> Message:
    job.message_id = str(uuid4())
    return Message(job.message_id, queue_of(job.kind), job_task(job.kind), job.id, job.label)


def take(backend: Backend, job_id: str) -> Taken | None:
    """None if the job is done, or another worker has it.

    Holding a job only saves repeated work. Each must be safe to run twice, even at once.
    """
    with backend.database.write() as session:
        now = clock(session)
        job = session.scalar(select(Job).filter_by(id=job_id).with_for_update())
        if job is None or job.due_at > now:
            return None
        job.message_id, job.tries = None, job.tries + 1
        job.due_at = now + timedelta(seconds=backend.settings.lost_after)
        return Taken(job.id, job.tenant, job.subject, job.payload, job.tries)


def keep(backend: Backend, job_ids: list[str]) -> None:
    """Say that these jobs are still being worked on."""
    with backend.database.write() as session:
        due = clock(session) + timedelta(seconds=backend.settings.lost_after)
        held = select(Job.id).where(Job.id.in_(job_ids), Job.message_id.is_(None))
        free = held.with_for_update(skip_locked=True)
        session.execute(update(Job).where(Job.id.in_(free)).values(due_at=due))


def postpone(backend: Backend, taken: Taken) -> None:
    with backend.database.write() as session:
        if job := session.get(Job, taken.id, with_for_update=True):
            longest = 3600 if job.kind in _SLOW_TO_RETRY else 15
            job.due_at, job.postponed = clock(session) + backoff(job.tries, longest), True


def done(session: Session, taken: Taken) -> bool:
    """Call this in the transaction that records the effect. False if another worker was first."""
    return session.scalar(delete(Job).filter_by(id=taken.id).returning(Job.id)) is not None


def finish(backend: Backend, taken: Taken) -> None:
    """For a job whose effect is not in the database."""
    with backend.database.write() as session:
        done(session, taken)
