"""Removes old runs, and the refs that runs leave behind."""

from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import delete, select

from coordinator.access.principal import Capability, Principal
from coordinator.backend import Backend
from coordinator.runs import jobs
from coordinator.runs.endings import LANDED_REFS_KEPT
from coordinator.runs.transaction import changing, changing_run
from coordinator.store.database import clock
from coordinator.store.tables import Attempt, JobKind, Run, Scope, Task
from wavelease import refs
from wavelease.durations import parse_duration
from wavelease.report import Collected
from wavelease.wire import GcRequest


@dataclass(frozen=True)
class Leftovers:
    location: str
    refs: list[str]


def collect(backend: Backend, principal: Principal, request: GcRequest) -> Collected:
    """The policy worker removes each run, once it has removed the run's refs. Branches stay."""
    principal.require(Capability.COLLECT)
    with backend.database.read() as session:
        cutoff = clock(session) - timedelta(seconds=parse_duration(request.older_than))
        old = select(Run.run_id).where(Run.tenant == principal.tenant, Run.ended_at < cutoff)
        run_ids = list(session.scalars(old.order_by(Run.ended_at)))
    for run_id in [] if request.dry_run else run_ids:
        with changing_run(backend, principal, run_id) as (change, run):
            if run.ended_at and not run.discarded:
                run.discarded = True
                change.record(run, "run.discarded", "is being removed")
                change.add_job(JobKind.REMOVE_RUN, run.key, run)
    return Collected(runs=run_ids)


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
            names += [refs.base(run.key), refs.replaced(run.key)]
        else:
            cutoff = clock(session) - LANDED_REFS_KEPT
            names = [refs.landed(a.id) for a in attempts if a.ended_at and a.ended_at <= cutoff]
        return Leftovers(run.source.location, names)


def remove_run(backend: Backend, job: jobs.Taken) -> None:
    scope = select(Run.scope_id).filter_by(key=job.subject).scalar_subquery()
    with changing(backend, jobs.POLICY_WORKER, Scope.id == scope) as change:
        if jobs.done(change.session, job):
            gone = delete(Run).filter_by(key=job.subject).returning(Run.run_id)
            message = f"removed run {change.session.scalar(gone)}"
            change.record(None, "run.removed", message)
