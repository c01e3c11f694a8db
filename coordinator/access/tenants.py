"""The installation's tenants, and the repositories that each may name."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator import tenancy
from coordinator.access.principal import Capability, Principal
from coordinator.paging import Window
from coordinator.store.connections import Connections
from coordinator.store.database import insert_if_absent, log_event
from coordinator.store.tables import DEFAULT_TENANT, Tenant
from wavelease.api.report import Page, TenantReport
from wavelease.api.wire import TenantRequest
from wavelease.base.text import listed
from wavelease.errors import Code, WaveleaseError, invalid
from wavelease.git import repository
from wavelease.git.git import is_url


def put(backend: Connections, principal: Principal, request: TenantRequest) -> TenantReport:
    """Create a tenant, or replace its repositories."""
    principal.require(Capability.ADMINISTER)
    if principal.tenant != DEFAULT_TENANT:
        message = f"Only an admin of the tenant {DEFAULT_TENANT} may set tenants up."
        raise WaveleaseError(Code.FORBIDDEN, message, {"scope": "tenant", "required": "default"})
    if local := [one for one in request.repositories if not is_url(one)]:
        raise invalid(f"{local[0]} is not a git URL.")
    allowed = [repository.identify(url) for url in request.repositories]
    with backend.database.write(request.name) as session:
        insert_if_absent(session, Tenant, name=request.name)
        row = session.get_one(Tenant, request.name)
        row.repositories = allowed
        message = f"may work on {listed(allowed, 200) or _view(row).without_repositories}"
        log_event(session, row.name, "tenant.set", principal.actor, message)
        return _view(row)


def list_tenants(backend: Connections, principal: Principal, window: Window) -> Page[TenantReport]:
    """An admin of another tenant than the default sees only their own."""
    principal.require(Capability.ADMINISTER)
    own = None if principal.tenant == DEFAULT_TENANT else principal.tenant
    query = select(Tenant).filter_by(name=own) if own else select(Tenant)
    with tenancy.confined_to(own), backend.database.read() as session:
        return window.slice(list(map(_view, session.scalars(query.order_by(Tenant.name)))))


def require_allowed(backend: Connections, repo: str, to_read: bool) -> None:
    """The servers' git and forge logins are not any tenant's own, so they must not be lent out.

    Unless it is `to_read`, the repository is only a name.
    """
    if (tenant := tenancy.current()) is None:
        return
    with backend.database.read() as session:
        allowed = session.scalar(select(Tenant.repositories).filter_by(name=tenant))
    if not allowed and (tenant == DEFAULT_TENANT or not (to_read and is_url(repo))):
        return
    if not allowed:
        remedy = (
            f"An admin of {DEFAULT_TENANT} gives it one: wavelease tenant set {tenant} --repo URL"
        )
        message = f"The tenant {tenant} may not work on any remote repository yet. {remedy}"
        raise WaveleaseError(Code.INVALID_REPOSITORY, message)
    found = f"{repository.identify(repo)}/" if is_url(repo) else ""
    # A server would resolve these, and so leave the group.
    climbs = "/../" in found or "%" in found or "\\" in found
    if climbs or not any(found.startswith(f"{one.rstrip('/')}/") for one in allowed):
        message = f"The tenant {tenant} may work only on {listed(allowed)}, and not on {repo}."
        raise WaveleaseError(Code.INVALID_REPOSITORY, message)


def _view(row: Tenant) -> TenantReport:
    return TenantReport(name=row.name, repositories=row.repositories or [])


def lock_tenant(session: Session, tenant: str) -> None:
    """What counts against a tenant's limits spans scopes, so a scope's lock is not enough."""
    session.execute(select(Tenant.name).filter_by(name=tenant).with_for_update(key_share=True))
