"""Removes old runs, and the refs that runs leave behind."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, delete, exists, select

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core import jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import COORDINATOR
from coordinator.engine.core.hooks import Feature
from coordinator.engine.lifecycle.endings import LANDED_REFS_KEPT
from coordinator.engine.lifecycle.transaction import changing, changing_for_job
from coordinator.features.costs import lines
from coordinator.store.database import clock
from coordinator.store.tables import (
    Attempt,
    Decision,
    Delivery,
    DeliveryStep,
    JobKind,
    Run,
    Scope,
    Task,
)
from coordinator.store.tables.deliveries import UNFINISHED, UNMERGED
from wavelease.api.decisions import DecisionClass
from wavelease.api.report import Collected, Outcome, RunStatus
from wavelease.api.wire import GcRequest
from wavelease.base.durations import parse_duration
from wavelease.git import refs

_AT_A_TIME = 100
_COLLECT_EVERY = timedelta(minutes=1)
# An initiative keeps its history, and a delivery still needs its run and the one below it.
_DISPENSABLE = (
    Run.initiative_key.is_(None)
    & ~exists().where(Delivery.run_key == Run.key, UNFINISHED, Run.status == RunStatus.COMPLETED)
    & ~exists().where(Delivery.parent_key == Run.key, Delivery.stage.in_(UNMERGED))
)


@dataclass(frozen=True)
class Leftovers:
    location: str
    refs: list[str]


class Retention(Feature):
    _collected_at: datetime | None = None

    def tick(self, now: datetime) -> None:
        if self._collected_at is None or now - self._collected_at > _COLLECT_EVERY:
            self._collected_at = now
            collect_expired(self.backend, now)


def collect(backend: Backend, principal: Principal, request: GcRequest) -> Collected:
    """The policy worker removes each run, once it has removed the run's refs. Branches stay."""
    principal.require(Capability.COLLECT)
    with backend.database.read() as session:
        now, retention = clock(session), backend.settings.retention
        age = parse_duration(request.older_than) if request.older_than else retention
        old = (Run.ended_at < now - timedelta(seconds=age)) & _DISPENSABLE
        precious = _has_unlanded_work(since=now - timedelta(seconds=retention))
        query = select(Run, precious).where(Run.tenant == principal.tenant, old)
        found = session.execute(query.order_by(Run.ended_at)).all()
    chosen = [run for run, is_precious in found if not is_precious]
    for run in [] if request.dry_run else chosen:
        _discard(backend, principal.actor, run, old & ~precious)
    kept = [run.run_id for run, is_precious in found if is_precious]
    return Collected(runs=[run.run_id for run in chosen], kept=kept)


def collect_expired(backend: Backend, now: datetime) -> None:
    """For all tenants. A few runs at a time, so that the reconciler is not held up."""
    cutoff = now - timedelta(seconds=backend.settings.retention)
    old = (Run.ended_at < cutoff) & _DISPENSABLE
    with backend.database.write() as session:
        found = session.scalars(select(Run).where(old, ~Run.discarded).limit(_AT_A_TIME)).all()
        of_no_run = delete(Decision).filter_by(run_key=None, initiative_key=None, applied=True)
        session.execute(of_no_run.where(Decision.closed_at < cutoff))
    for run in found:
        _discard(backend, COORDINATOR, run, old)


def leftovers(backend: Backend, job: jobs.Taken) -> Leftovers | None:
    """The run's `landed` refs; and if the run is being removed, its saved work too."""
    with backend.database.read() as session:
        run = session.get(Run, job.subject)
        if run is None or run.source is None or run.ended_at is None:
            return None
        query = select(Attempt).join(Task).where(Task.run_key == run.key)
        attempts = session.scalars(query).all()
        if run.discarded:
            names = [name(a.id) for a in attempts for name in (refs.landed, refs.attempt)]
            steps = session.scalars(select(DeliveryStep.id).filter_by(run_key=run.key))
            names += [name(step) for step in steps for name in (refs.landed, refs.recovery)]
            asked = select(Decision.id).filter_by(run_key=run.key, class_=DecisionClass.BRANCH)
            names += map(refs.landed, session.scalars(asked))
            names += [refs.base(run.key), refs.replaced(run.key)]
        else:
            cutoff = clock(session) - LANDED_REFS_KEPT
            names = [refs.landed(a.id) for a in attempts if a.ended_at and a.ended_at <= cutoff]
        return Leftovers(run.source.location, names)


def remove_run(backend: Backend, job: jobs.Taken) -> None:
    """A scope that was made for this run alone goes with it."""
    with changing_for_job(backend, job) as change:
        session, name = change.session, change.scope.name
        if jobs.done(session, job):
            lines.archive(session, session.get_one(Run, job.subject))
            run_id = session.scalar(delete(Run).filter_by(key=job.subject).returning(Run.run_id))
            change.record(None, "run.removed", f"removed run {run_id}")
            its_own = name == f"run {run_id}" or name.endswith(f" on wavelease/{run_id}")
            shared = exists().where(Run.scope_id == change.scope.id)
            if its_own and not session.scalar(select(shared)):
                change.ledger.forget()


def _discard(backend: Backend, actor: str, chosen: Run, still: ColumnElement[bool]) -> None:
    with changing(backend, actor, Scope.id == chosen.scope_id) as change:
        query = select(Run).where(Run.key == chosen.key, ~Run.discarded, still)
        if run := change.session.scalar(query):  # Or it has just been retried.
            run.discarded = True
            change.record(run, "run.discarded", "is being removed")
            change.add_job(JobKind.REMOVE_RUN, run.key, run)


def _has_unlanded_work(since: datetime) -> ColumnElement[bool]:
    """A lost or deferred attempt may have work at its ref that the coordinator never heard of."""
    unheard = Run.source.is_not(None) & Attempt.outcome.in_((Outcome.LOST, Outcome.DEFERRED))
    unlanded = (Attempt.outcome != Outcome.SUCCEEDED) & (Attempt.commit.is_not(None) | unheard)
    its_attempts = (Task.run_key == Run.key) & (Attempt.task_id == Task.id)
    return exists().where(its_attempts, unlanded, Attempt.ended_at >= since).correlate(Run)
