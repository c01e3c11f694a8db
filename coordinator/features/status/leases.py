"""Lists the leases and named locks that are held or waited for."""

from collections import defaultdict
from datetime import datetime

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import Session, joinedload

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.limits.locks import in_line
from coordinator.paging import Window
from coordinator.store.database import clock
from coordinator.store.tables import Lease, LeaseState, Lock, Run, Scope, Task
from wavelease.api.report import LeaseReport, Page, TaskStatus
from wavelease.base.paths import PathIndex

_MOST_QUEUED = 1_000


def list_leases(backend: Backend, principal: Principal, window: Window) -> Page[LeaseReport]:
    principal.require(Capability.READ_SUMMARIES)
    with backend.database.read() as session:
        on_paths = leases_where(session, Lease.tenant == principal.tenant)
        on_paths += _queued_behind(session, principal.tenant)
        return window.slice(on_paths + _locks(session, principal.tenant, clock(session)))


def leases_where(session: Session, condition: ColumnElement[bool]) -> list[LeaseReport]:
    query = (
        select(Lease, Scope.name)
        .join(Scope)
        .where(condition, Lease.state != LeaseState.ASIDE)
        .order_by(Scope.name, Lease.state != LeaseState.HELD, Lease.ticket, Lease.owner)
        .options(joinedload(Lease.run), joinedload(Lease.task))
    )
    return [_view(lease, scope) for lease, scope in session.execute(query)]


def _queued_behind(session: Session, tenant: str) -> list[LeaseReport]:
    """While all slots are busy, a task has had no chance to ask for its lease."""
    held = defaultdict[str, PathIndex[str]](PathIndex)
    for lease in session.scalars(select(Lease).filter_by(tenant=tenant, state=LeaseState.HELD)):
        held[lease.scope_id].add(lease.paths, lease.owner)
    queued = select(Task, Scope).join_from(Task, Run).join(Scope).options(joinedload(Task.run))
    queued = queued.where(Task.status == TaskStatus.QUEUED, Scope.id.in_(held))
    queued = queued.where(
        ~exists().where(Lease.task_id == Task.id, Lease.state != LeaseState.ASIDE)
    )
    return [
        LeaseReport(
            scope=scope.name,
            run_id=task.run.run_id,
            task=task.alias,
            state="waiting",
            paths=task.writes,
            since=task.queued_at or task.run.last_claim_at or task.run.created_at,
        )
        for task, scope in session.execute(queued.order_by(Task.rank).limit(_MOST_QUEUED))
        if any(owner != task.run_key for _, owner in held[scope.id].overlapping(task.writes))
    ]


def _view(lease: Lease, scope: str) -> LeaseReport:
    held = lease.state == LeaseState.HELD
    return LeaseReport(
        scope=scope,
        run_id=lease.run.run_id,
        task=lease.task.alias if lease.task else None,
        state="waiting" if not held else "held" if lease.task else "reserved",
        paths=lease.paths,
        since=lease.since,
    )


def _locks(session: Session, tenant: str, now: datetime) -> list[LeaseReport]:
    query = (
        select(Lock)
        .join(Task)
        .join(Run)
        .where(Lock.tenant == tenant, Lock.held | in_line(session, tenant, now))
    )
    return [
        LeaseReport(
            scope="locks",
            run_id=lock.task.run.run_id,
            task=lock.task.alias,
            state="held" if lock.held else "waiting",
            paths=[lock.name],
            since=lock.since,
        )
        for lock in session.scalars(
            query.order_by(Lock.name, Lock.held.desc(), Lock.since, Lock.task_id)
        )
    ]
