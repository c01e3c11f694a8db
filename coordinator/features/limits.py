"""Reads and sets a tenant's limits."""

from sqlalchemy.orm import Session

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.tenant import NO_LIMITS, month_of
from coordinator.engine.decisions.review import review_runs_out_of_budget
from coordinator.store.database import clock, log_event
from coordinator.store.tables import Month, Tenant
from wavelease.api.directing import Limits, LimitsReport
from wavelease.base.money import MICRO
from wavelease.errors import Code, WaveleaseError


def get(backend: Backend, principal: Principal, tenant: str | None = None) -> LimitsReport:
    principal.require(Capability.READ_SUMMARIES)
    tenant = principal.administered(tenant) if tenant else principal.tenant
    with backend.database.read(tenant) as session:
        return report(session, _find(session, tenant))


def put(backend: Backend, principal: Principal, tenant: str | None, limits: Limits) -> LimitsReport:
    tenant = principal.administered(tenant)
    with backend.database.write(tenant) as session:
        row = _find(session, tenant)
        row.limits = limits
        message = f"set the limits to {limits.model_dump_json(exclude_defaults=True)}"
        log_event(session, tenant, "limits.set", principal.actor, message)
        review_runs_out_of_budget(session, tenant, clock(session))
        return report(session, row)


def report(session: Session, tenant: Tenant) -> LimitsReport:
    month = session.get(Month, (tenant.name, name := month_of(clock(session))))
    return LimitsReport(
        limits=tenant.limits or NO_LIMITS,
        month=name,
        spent_usd=month.spent_usd / MICRO if month else 0,
        extended_usd=month.extended_usd / MICRO if month else 0,
    )


def _find(session: Session, tenant: str) -> Tenant:
    if row := session.get(Tenant, tenant):
        return row
    raise WaveleaseError(Code.NOT_FOUND, f"There is no tenant {tenant!r}.")
