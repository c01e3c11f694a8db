"""Repairs what crashes and lost messages leave behind. Each coordinator runs it twice a second."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import structlog
from sqlalchemy import Row, Select, bindparam, delete, exists, select, update

from broker.connection import BrokerError
from broker.queues import agent_queue
from coordinator.engine.core import dispatch, fleet, jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import COORDINATOR, Change
from coordinator.engine.decisions.review import newly_stalled
from coordinator.engine.lifecycle import endings
from coordinator.engine.lifecycle.transaction import changing, changing_attempt, changing_task
from coordinator.engine.limits import ceilings, locks
from coordinator.engine.rules import claims, providers
from coordinator.engine.rules.endings import CANCELLED
from coordinator.engine.rules.states import LIVE
from coordinator.store.database import clock
from coordinator.store.tables import (
    Attempt,
    Job,
    JobKind,
    Lease,
    LeaseState,
    Lock,
    Run,
    Scope,
    Task,
    Tick,
    Worker,
)
from wavelease.api.report import TaskStatus
from wavelease.base.durations import format_duration
from wavelease.errors import WaveleaseError

log = structlog.get_logger()

INTERVAL = 0.5
# With no tick for this long, no coordinator was there to hear heartbeats.
_GAP = timedelta(seconds=2)
# A message that has left its queue has this long to be claimed before it counts as vanished.
_IN_FLIGHT = timedelta(seconds=2)
_FORGET_WORKERS = timedelta(hours=1)
# How many times `lost_after` a cancelled run waits for a landing, and for an agent to stop.
_CANCEL_PATIENCE = {TaskStatus.LANDING: 1, TaskStatus.RUNNING: 8}

_TICK = select(Tick).with_for_update()
# One statement shows which steps may have work, so that a quiet coordinator costs next to nothing.
_SIGNS = select(
    exists().where(Worker.seen_at < bindparam("forgotten")).label("old_workers"),
    exists().where(Attempt.deadline < bindparam("now")).label("silent"),
    exists().where(Run.ended_at.is_(None), Run.cancelling).label("cancelling"),
    exists()
    .where(Task.status == TaskStatus.WAITING, Task.not_before <= bindparam("now"))
    .label("backed_off"),
    exists().where(Task.status == TaskStatus.QUEUED).label("queued"),
    exists().where(Lease.state == LeaseState.IN_LINE).label("in_line"),
    (exists().where(Task.bottleneck.is_not(None)) | exists().where(~Lock.held)).label(
        "without_room"
    ),
    exists()
    .where(Attempt.deadline.is_not(None), Attempt.quiet_since < bindparam("long_ago"))
    .label("stalled"),
    exists().where(Job.due_at <= bindparam("now")).label("due_jobs"),
)


class _Watch:
    """Knows since when each of some things has been so, without a break."""

    def __init__(self) -> None:
        self._since: dict[str, datetime] = {}

    def ages(self, ids: Iterable[str], now: datetime) -> dict[str, timedelta]:
        self._since = {id_: self._since.get(id_, now) for id_ in ids}
        return {id_: now - since for id_, since in self._since.items()}


class Reconciler:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._database = backend.database
        self._lost_after = timedelta(seconds=backend.settings.lost_after)
        self._missing, self._cancelled = _Watch(), _Watch()

    def run(self, stop: threading.Event) -> None:
        while True:
            with _whatever_happens():
                self.tick()
            if stop.wait(INTERVAL):
                return

    def tick(self) -> None:
        now, up_since, signs = self._look()
        steps: Iterable[tuple[bool, Callable[[datetime], None]]] = (
            (signs.old_workers, self._forget_workers),
            (signs.silent, partial(self._lose_silent_attempts, up_since)),
            (signs.cancelling, self._end_cancelled_attempts),
            (signs.backed_off, self._end_backoffs),
            (signs.queued, self._fall_back),
            (signs.in_line, self._clear_the_line),
            (signs.without_room, self._wake_where_there_is_room),
            (signs.stalled, self._notice_stalls),
            *((True, feature.tick) for feature in self._backend.features),
            (signs.queued or signs.due_jobs, self._forget_vanished_messages),
            (signs.due_jobs, self._publish_due_jobs),
            (signs.queued, self._fill_queues),
        )
        for is_needed, step in steps:
            if is_needed:
                with _whatever_happens():
                    step(now)

    def _look(self) -> tuple[datetime, datetime | None, Row[*tuple[Any, ...]]]:
        """The time, since when some coordinator has been up, and the signs."""
        with self._database.write() as session:
            tick, now = session.scalars(_TICK).one(), clock(session)
            is_behind = self._backend.heartbeats.is_behind(_GAP.total_seconds())
            if is_behind or (tick.at and now - tick.at > _GAP):
                tick.since = now
            tick.at = now
            stall = timedelta(seconds=self._backend.settings.stall_after)
            times = {"now": now, "forgotten": now - _FORGET_WORKERS, "long_ago": now - stall}
            return now, tick.since, session.connection().execute(_SIGNS, times).one()

    def _forget_workers(self, now: datetime) -> None:
        with self._database.write() as session:
            session.execute(delete(Worker).where(Worker.seen_at < now - _FORGET_WORKERS))

    def _lose_silent_attempts(self, up_since: datetime | None, now: datetime) -> None:
        # In full: after a thaw, each worker's call must first time out and be made again.
        if up_since and now < up_since + self._lost_after:
            return
        silence = format_duration(self._backend.settings.lost_after)
        for tenant, id_ in self._rows(
            select(Attempt.tenant, Attempt.id).where(Attempt.deadline < now)
        ):
            around = changing_attempt(self._backend, COORDINATOR, tenant, id_)
            with _whatever_happens(), around as (change, attempt):
                if attempt.deadline and attempt.deadline < now:
                    endings.lose(change, attempt, f"was silent for {silence}")

    def _end_cancelled_attempts(self, now: datetime) -> None:
        """So that `cancel` works, whatever a remote, a worker or the policy worker does."""
        live = select(Attempt.id, Attempt.tenant, Task.status).join_from(Run, Task).join(Attempt)
        live = live.where(Task.status.in_(LIVE), Attempt.outcome.is_(None))
        found = self._rows(live.where(Run.ended_at.is_(None), Run.cancelling))
        waited = self._cancelled.ages((row.id for row in found), now)
        for id_, tenant, status in found:
            if waited[id_] > self._lost_after * _CANCEL_PATIENCE[status]:
                around = changing_attempt(self._backend, COORDINATOR, tenant, id_)
                with _whatever_happens(), around as (change, attempt):
                    if attempt.outcome is None:
                        endings.end_attempt(change, attempt, CANCELLED)

    def _end_backoffs(self, now: datetime) -> None:
        due = select(Task.tenant, Task.id).filter_by(status=TaskStatus.WAITING)
        for tenant, id_ in self._rows(due.where(Task.not_before <= now).limit(200)):
            around = changing_task(self._backend, COORDINATOR, tenant, id_)
            with _whatever_happens(), around as (change, task):
                if task.not_before and task.not_before <= now:
                    change.move(task, TaskStatus.QUEUED, "queued for another attempt")

    def _fall_back(self, now: datetime) -> None:
        """Move ready tasks whose harness is in service on no worker to one that is."""
        ready = select(Task).where(Task.status == TaskStatus.QUEUED, Task.choice >= 0)
        found = list[Task]()
        with self._database.read() as session:
            lanes = ready.with_only_columns(Task.tenant, Task.queue).distinct()
            for tenant, lane in session.execute(lanes).all():
                if lane not in (served := +fleet.slots_by_queue(session, tenant, now)):
                    there = session.scalars(ready.filter_by(tenant=tenant, queue=lane).limit(100))
                    found += [task for task in there if served.keys() & providers.lanes_of(task)]
        for one in found:
            around = changing_task(self._backend, COORDINATOR, one.tenant, one.id)
            with _whatever_happens(), around as (change, task):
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
            with _whatever_happens(), self._changing(scope_id) as change:
                there = waiters.where(Lease.scope_id == scope_id, Task.queue == queue)
                for lease in change.session.scalars(there.order_by(Lease.ticket.desc())).all():
                    change.leave_line(lease)

    def _wake_where_there_is_room(self, now: datetime) -> None:
        """An attempt that ends wakes waiters in its own scope. Those in others are woken here."""
        with self._database.read() as session:
            found = ceilings.with_room(self._backend.features, session, now)
            unlocked = locks.with_a_turn(session, now)
        for scope_id, key in found:
            with _whatever_happens(), self._changing(scope_id) as change:
                change.freed.add(key)
        for scope_id, name in unlocked:
            with _whatever_happens(), self._changing(scope_id) as change:
                change.unlocked.add(name)

    def _notice_stalls(self, now: datetime) -> None:
        under_review = exists().where(
            Job.run_key == Run.key, Job.kind == JobKind.REVIEW, jobs.under_way(now)
        )
        quiet = newly_stalled(now, self._backend.settings)
        query = select(Run.key, Run.scope_id).join(Task).join(Attempt).where(quiet, ~under_review)
        for run_key, scope_id in self._rows(query.distinct()):
            with _whatever_happens(), self._changing(scope_id) as change:
                change.review(change.session.get_one(Run, run_key))

    def _forget_vanished_messages(self, now: datetime) -> None:
        with self._database.read() as session:
            tasks = select(Task.message_id, Task.tenant, Task.queue).where(dispatch.PUBLISHED)
            sent = {id_: agent_queue(*queue) for id_, *queue in session.execute(tasks)}
            others = select(Job.message_id, Job.kind).where(Job.due_at <= now)
            others = others.where(Job.message_id.is_not(None))
            sent |= {id_: jobs.queue_of(kind) for id_, kind in session.execute(others)}
        missing = sent.keys() - self._backend.queues.message_ids(set(sent.values()))
        ages = self._missing.ages(filter(None, missing), now)
        if vanished := [id_ for id_, age in ages.items() if age >= _IN_FLIGHT]:
            log.info("publishing vanished messages again", count=len(vanished))
            task_ids = select(Task.id).where(dispatch.PUBLISHED, Task.message_id.in_(vanished))
            job_ids = select(Job.id).where(Job.message_id.in_(vanished))
            with self._database.write() as session:
                free = Task.id.in_(task_ids.with_for_update(skip_locked=True))
                session.execute(update(Task).where(free).values(published=False))
                free = Job.id.in_(job_ids.with_for_update(skip_locked=True))
                session.execute(update(Job).where(free).values(message_id=None))

    def _publish_due_jobs(self, now: datetime) -> None:
        due = select(Job).where(Job.due_at <= now, Job.message_id.is_(None)).order_by(Job.due_at)
        with self._database.write() as session:
            found = session.scalars(due.limit(500).with_for_update(skip_locked=True))
            messages = [jobs.message(job) for job in found]
        dispatch.publish(self._backend, messages)

    def _fill_queues(self, now: datetime) -> None:
        present = select(Worker.tenant, Worker.lanes).where(
            Worker.seen_at > now - fleet.PRESENT_FOR
        )
        for tenant, queue in {(t, queue) for t, lanes in self._rows(present) for queue in lanes}:
            with self._database.write() as session:
                idle = dispatch.in_the_way(session, tenant, queue)
                messages = dispatch.fill(session, tenant, [queue], now)
            dispatch.publish(self._backend, messages)
            for run in idle:
                with _whatever_happens(), self._changing(run.scope_id) as change:
                    dispatch.shelve(change.session, run)

    def _rows(self, query: Select[*tuple[Any, ...]]) -> Sequence[Row[*tuple[Any, ...]]]:
        with self._database.read() as session:
            return session.execute(query).all()

    def _changing(self, scope_id: str) -> AbstractContextManager[Change]:
        return changing(self._backend, COORDINATOR, Scope.id == scope_id)


@contextmanager
def _whatever_happens() -> Iterator[None]:
    """Trouble with one run must not stop the repair of others, nor the next tick."""
    try:
        yield
    except (WaveleaseError, BrokerError) as error:
        log.warning("could not reconcile", error=str(error))
    except Exception:
        log.exception("could not reconcile")
