"""Jobs for the policy worker: rows first, published after, and published again until handled."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import uuid4

from sqlalchemy import ColumnElement, delete, or_, select, update
from sqlalchemy.orm import Session

from broker.queues import LANDING_QUEUE, POLICY_QUEUE, Message, job_task
from coordinator.engine.core.backend import Backend
from coordinator.engine.rules.states import backoff
from coordinator.store.database import clock
from coordinator.store.tables import Job, JobKind, Run
from wavelease.api.wire import Source
from wavelease.base.text import cut, storable

POLICY_WORKER = "policy worker"
_SLOW_TO_RETRY = (JobKind.NOTIFY, JobKind.DROP_REFS, JobKind.REMOVE_RUN, JobKind.CLEAR_BATCH)


@dataclass(frozen=True)
class Taken:
    id: str
    tenant: str
    subject: str
    payload: str | None
    tries: int
    kind: JobKind
    run_key: str | None
    source: Source | None
    """Its run's."""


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
        its_source = select(Run.source).where(Run.key == Job.run_key).scalar_subquery()
        query = select(Job, its_source).where(Job.id == job_id).with_for_update(of=Job)
        job, source = session.execute(query).first() or (None, None)
        if job is None or job.due_at > now:
            return None
        job.message_id, job.tries = None, job.tries + 1
        job.due_at = now + timedelta(seconds=backend.settings.lost_after)
        what = job.id, job.tenant, job.subject, job.payload, job.tries, job.kind
        return Taken(*what, job.run_key, source)


def keep(backend: Backend, job_ids: list[str], troubles: Mapping[str, list[str]]) -> None:
    """Say that these jobs are still being worked on, and what holds some of them up."""
    with backend.database.write() as session:
        now = clock(session)
        due = now + timedelta(seconds=backend.settings.lost_after)
        _update(session, Job.id.in_(job_ids) & Job.message_id.is_(None), due_at=due)
        for trouble, ids in troubles.items():
            which = Job.id.in_(ids) & Job.trouble.is_(None)
            _update(session, which, trouble=trouble, troubled_since=now)


def give_back(backend: Backend, job_ids: list[str]) -> None:
    with backend.database.write() as session:
        hurry(session, Job.id.in_(job_ids), clock(session))


def hurry(session: Session, which: ColumnElement[bool], now: datetime) -> None:
    _update(session, which, due_at=now)


def postpone(backend: Backend, taken: Taken, trouble: str) -> None:
    with backend.database.write() as session:
        if job := session.get(Job, taken.id, with_for_update=True):
            now = clock(session)
            job.trouble, job.troubled_since = (
                cut(storable(trouble), 1_000),
                job.troubled_since or now,
            )
            # Whatever has lasted for long is unlikely to end in the next few seconds.
            soon = min(max((now - job.troubled_since).total_seconds() / 20, 15), 3600)
            longest = 3600 if job.kind in _SLOW_TO_RETRY else soon
            job.due_at, job.postponed = now + backoff(job.tries, longest), True


def done(session: Session, taken: Taken) -> bool:
    """Call this in the transaction that records the effect. False if another worker was first."""
    return session.scalar(delete(Job).filter_by(id=taken.id).returning(Job.id)) is not None


def finish(backend: Backend, taken: Taken) -> None:
    """For a job whose effect is not in the database."""
    with backend.database.write() as session:
        done(session, taken)


def _update(session: Session, which: ColumnElement[bool], **values: object) -> None:
    """One that is locked is being changed by its worker, or by its run."""
    free = select(Job.id).where(which).with_for_update(skip_locked=True)
    session.execute(update(Job).where(Job.id.in_(free)).values(values))
