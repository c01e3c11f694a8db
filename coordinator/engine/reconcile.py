"""Repairs what crashes and lost messages leave behind. Every coordinator runs it, each second."""

import threading
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from functools import partial

import structlog
from sqlalchemy import delete, exists, select, update

from broker.connection import BrokerError
from broker.queues import agent_queue
from coordinator.engine.core import dispatch, fleet, jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import COORDINATOR
from coordinator.engine.decisions.review import newly_stalled
from coordinator.engine.lifecycle import endings
from coordinator.engine.lifecycle.transaction import changing, changing_attempt, changing_task
from coordinator.engine.limits import ceilings, locks
from coordinator.engine.rules import claims, providers
from coordinator.engine.rules.endings import End
from coordinator.store.database import clock
from coordinator.store.tables import (
    Attempt,
    Job,
    JobKind,
    Lease,
    LeaseState,
    Run,
    Scope,
    Task,
    Tick,
    Worker,
)
from wavelease.api.report import Outcome, TaskStatus
from wavelease.base.durations import format_duration
from wavelease.errors import WaveleaseError

log = structlog.get_logger()

INTERVAL = 0.5
# With no tick for this long, no coordinator was there to hear heartbeats.
_GAP = timedelta(seconds=2)
# A message that has left its queue has this long to be claimed before it counts as vanished.
_IN_FLIGHT = timedelta(seconds=2)
_FORGET_WORKERS = timedelta(hours=1)


class Reconciler:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._database = backend.database
        self._missing_since: dict[str, datetime] = {}

    def run(self, stop: threading.Event) -> None:
        while True:
            self._try(self.tick)
            if stop.wait(INTERVAL):
                return

    def tick(self) -> None:
        now = self._forgive_downtime()
        for step in (
            self._lose_silent_attempts,
            self._end_backoffs,
            self._fall_back,
            self._clear_the_line,
            self._wake_where_there_is_room,
            self._notice_stalls,
            *(feature.tick for feature in self._backend.features),
            self._forget_vanished_messages,
            self._publish_due_jobs,
            self._fill_queues,
        ):
            self._try(partial(step, now))

    def _forgive_downtime(self) -> datetime:
        with self._database.write() as session:
            tick = session.get_one(Tick, 1, with_for_update=True)
            now = clock(session)
            if tick.at and now - tick.at > _GAP:
                # In full: after a thaw, each worker's call must first time out and be made again.
                latest = now + timedelta(seconds=self._backend.settings.lost_after)
                live = select(Attempt).where(Attempt.deadline.is_not(None)).with_for_update()
                for attempt in session.scalars(live.order_by(Attempt.id)):
                    assert attempt.deadline is not None
                    attempt.deadline = max(attempt.deadline, latest)
            tick.at = now
            session.execute(delete(Worker).where(Worker.seen_at < now - _FORGET_WORKERS))
            return now

    def _lose_silent_attempts(self, now: datetime) -> None:
        silence = format_duration(self._backend.settings.lost_after)
        with self._database.read() as session:
            late = select(Attempt.tenant, Attempt.id).where(Attempt.deadline < now)
            found = session.execute(late).all()
        for tenant, id_ in found:
            with changing_attempt(self._backend, COORDINATOR, tenant, id_) as (change, attempt):
                if attempt.deadline and attempt.deadline < now:
                    error = f"its worker, {attempt.worker}, was silent for {silence}"
                    endings.end_attempt(change, attempt, End(Outcome.LOST, error))
                    about = {"run_id": attempt.task.run.run_id, "task": attempt.task.alias}
                    log.warning("lost", **about, attempt_id=id_, worker=attempt.worker)
                    if attempt.message_id:
                        change.failures.append((attempt.message_id, f"lost: {error}"))

    def _end_backoffs(self, now: datetime) -> None:
        with self._database.read() as session:
            due = select(Task.tenant, Task.id).filter_by(status=TaskStatus.WAITING)
            found = session.execute(due.where(Task.not_before <= now)).all()
        for tenant, task_id in found:
            with changing_task(self._backend, COORDINATOR, tenant, task_id) as (change, task):
                if task.not_before and task.not_before <= now:
                    change.move(task, TaskStatus.QUEUED, "queued for another attempt")

    def _fall_back(self, now: datetime) -> None:
        """Move ready tasks whose harness is in service on no worker to one that is."""
        ready = select(Task).where(Task.status == TaskStatus.QUEUED, Task.choice >= 0)
        found = list[tuple[str, str]]()
        with self._database.read() as session:
            lanes = ready.with_only_columns(Task.tenant, Task.queue).distinct()
            for tenant, lane in session.execute(lanes).all():
                if lane not in (served := +fleet.slots_by_queue(session, tenant, now)):
                    there = session.scalars(ready.filter_by(tenant=tenant, queue=lane).limit(100))
                    found += [
                        (tenant, t.id) for t in there if served.keys() & providers.lanes_of(t)
                    ]
        for tenant, task_id in found:
            with changing_task(self._backend, COORDINATOR, tenant, task_id) as (change, task):
                if task.status == TaskStatus.QUEUED:
                    claims.wait_for_its_provider(change, task, change.situation(task))

    def _clear_the_line(self, now: datetime) -> None:
        """A task that no worker could start must not hold up those behind it."""
        waiters = (
            select(Lease)
            .join(Task)
            .where(Lease.state == LeaseState.IN_LINE, Task.status != TaskStatus.LANDING)
            # A task that is claimed by name keeps its place for a while after each claim.
            .where(Task.not_before.is_(None) | (Task.not_before <= now))
        )
        with self._database.read() as session:
            places = waiters.with_only_columns(Lease.tenant, Lease.scope_id, Task.queue).distinct()
            unserved = [
                (scope_id, queue)
                for tenant, scope_id, queue in session.execute(places).all()
                if not fleet.slots_by_queue(session, tenant, now)[queue]
            ]
        for scope_id, queue in unserved:
            with changing(self._backend, COORDINATOR, Scope.id == scope_id) as change:
                there = waiters.where(Lease.scope_id == scope_id, Task.queue == queue)
                for lease in change.session.scalars(there.order_by(Lease.ticket.desc())).all():
                    change.leave_line(lease)

    def _wake_where_there_is_room(self, now: datetime) -> None:
        """An attempt that ends wakes waiters in its own scope. Those in others are woken here."""
        with self._database.read() as session:
            found, unlocked = (
                ceilings.with_room(self._backend.features, session, now),
                locks.with_a_turn(session, now),
            )
        for scope_id, key in found:
            with changing(self._backend, COORDINATOR, Scope.id == scope_id) as change:
                change.freed.add(key)
        for scope_id, name in unlocked:
            with changing(self._backend, COORDINATOR, Scope.id == scope_id) as change:
                change.unlocked.add(name)

    def _notice_stalls(self, now: datetime) -> None:
        under_review = exists().where(
            Job.run_key == Run.key, Job.kind == JobKind.REVIEW, jobs.under_way(now)
        )
        quiet = newly_stalled(now, self._backend.settings)
        query = select(Run.key, Run.scope_id).join(Task).join(Attempt).where(quiet, ~under_review)
        with self._database.read() as session:
            found = session.execute(query.distinct()).all()
        for run_key, scope_id in found:
            with changing(self._backend, COORDINATOR, Scope.id == scope_id) as change:
                change.review(change.session.get_one(Run, run_key))

    def _forget_vanished_messages(self, now: datetime) -> None:
        with self._database.read() as session:
            tasks = select(Task.message_id, Task.tenant, Task.queue).where(dispatch.PUBLISHED)
            sent = {id_: agent_queue(*queue) for id_, *queue in session.execute(tasks)}
            others = select(Job.message_id, Job.kind).where(Job.message_id.is_not(None))
            sent |= {id_: jobs.queue_of(kind) for id_, kind in session.execute(others)}
        missing = sent.keys() - self._backend.queues.message_ids(set(sent.values()))
        if vanished := self._missing_for_long(filter(None, missing), now):
            log.info("publishing vanished messages again", count=len(vanished))
            task_ids = select(Task.id).where(dispatch.PUBLISHED, Task.message_id.in_(vanished))
            job_ids = select(Job.id).where(Job.message_id.in_(vanished))
            with self._database.write() as session:
                free = Task.id.in_(task_ids.with_for_update(skip_locked=True))
                session.execute(update(Task).where(free).values(published=False))
                free = Job.id.in_(job_ids.with_for_update(skip_locked=True))
                session.execute(update(Job).where(free).values(message_id=None))

    def _missing_for_long(self, missing: Iterable[str], now: datetime) -> Sequence[str]:
        self._missing_since = {id_: self._missing_since.get(id_, now) for id_ in missing}
        return [id_ for id_, since in self._missing_since.items() if now - since >= _IN_FLIGHT]

    def _publish_due_jobs(self, now: datetime) -> None:
        due = select(Job).where(Job.due_at <= now, Job.message_id.is_(None)).order_by(Job.due_at)
        with self._database.write() as session:
            found = session.scalars(due.with_for_update(skip_locked=True))
            messages = [jobs.message(job) for job in found]
        dispatch.publish(self._backend, messages)

    def _fill_queues(self, now: datetime) -> None:
        with self._database.read() as session:
            present = select(Worker).where(Worker.seen_at > now - fleet.PRESENT_FOR)
            served = {(w.tenant, queue) for w in session.scalars(present) for queue in w.lanes}
        for tenant, queue in served:
            with self._database.write() as session:
                messages = dispatch.fill(session, tenant, [queue], now)
            dispatch.publish(self._backend, messages)

    def _try(self, step: Callable[[], None]) -> None:
        """One step's failure must not stop the others, nor the next tick."""
        try:
            step()
        except (WaveleaseError, BrokerError) as error:
            log.warning("could not reconcile", error=str(error))
        except Exception:
            log.exception("could not reconcile")
