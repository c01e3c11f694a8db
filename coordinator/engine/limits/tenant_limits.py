"""A tenant's limits, and its spend in the month."""

from datetime import datetime

from sqlalchemy import case, select
from sqlalchemy.orm import Session

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import label
from coordinator.store.columns import new_id
from coordinator.store.database import clock, insert_or_update
from coordinator.store.tables import Event, Job, JobKind, Month, Run, Task, Tenant, Wait
from wavelease.api.directing import Limits, LimitsReport
from wavelease.api.report import TaskStatus
from wavelease.base.money import MICRO
from wavelease.errors import Code, WaveleaseError

_NO_LIMITS = Limits()
_MONTH = "%Y-%m"


def limits_of(session: Session, tenant: str) -> Limits:
    """Read once per transaction."""
    if ("limits", tenant) not in session.info:
        remember(session, tenant, session.scalar(select(Tenant.limits).filter_by(name=tenant)))
    limits: Limits = session.info["limits", tenant]
    return limits


def remember(session: Session, tenant: str, limits: Limits | None) -> None:
    session.info["limits", tenant] = limits or _NO_LIMITS


def has_limits(session: Session, tenant: str) -> bool:
    return limits_of(session, tenant) != _NO_LIMITS


def month_of(session: Session, tenant: str, when: datetime) -> Month:
    """To extend it, lock the tenant first, and add it to the session."""
    name = when.strftime(_MONTH)
    found = session.get(Month, (tenant, name), populate_existing=True)
    return found or Month(tenant=tenant, month=name, spent_usd=0, extended_usd=0)


def add_to_month(session: Session, tenant: str, when: datetime, micro_usd: int) -> None:
    """In one statement, so that it needs no lock on the tenant."""
    total = Month.spent_usd + micro_usd
    first = {"tenant": tenant, "month": when.strftime(_MONTH), "extended_usd": 0}
    later = {"spent_usd": case((total > 0, total), else_=0)}
    insert_or_update(session, Month, first | {"spent_usd": max(micro_usd, 0)}, later)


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


def get(backend: Backend, principal: Principal, tenant: str | None) -> LimitsReport:
    principal.require(Capability.READ_SUMMARIES)
    tenant = principal.administered(tenant) if tenant else principal.tenant
    with backend.database.read(tenant) as session:
        return _report(session, _find(session, tenant))


def put(backend: Backend, principal: Principal, tenant: str | None, limits: Limits) -> LimitsReport:
    tenant = principal.administered(tenant)
    with backend.database.write(tenant) as session:
        row, now = _find(session, tenant), clock(session)
        row.limits = limits
        message = f"set the limits to {limits.model_dump_json(exclude_defaults=True)}"
        actor = principal.actor
        session.add(Event(tenant=tenant, at=now, kind="limits.set", actor=actor, message=message))
        review_runs_out_of_budget(session, tenant, now)
        return _report(session, row)


def _find(session: Session, tenant: str) -> Tenant:
    if row := session.get(Tenant, tenant):
        return row
    raise WaveleaseError(Code.NOT_FOUND, f"There is no tenant {tenant!r}.")


def _report(session: Session, tenant: Tenant) -> LimitsReport:
    month = month_of(session, tenant.name, clock(session))
    return LimitsReport(
        limits=tenant.limits or _NO_LIMITS,
        month=month.month,
        spent_usd=month.spent_usd / MICRO,
        extended_usd=month.extended_usd / MICRO,
    )
