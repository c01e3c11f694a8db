"""The operations that look after a fleet: its limits, tokens, tenants and targets."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from wavelease.api import costs, directing, report, wire
from wavelease.api.operations.declaring import Sent, body_of, delete, get, patch, post, put
from wavelease.api.report import Page


@post("cleanup", report.CleanedUp)
def cleanup(
    *, max_age_seconds: float = 1800, repo: str | None = None, dry_run: bool = False
) -> BaseModel:
    """Archive the hosted runs that have been quiet for this long."""
    return body_of(wire.CleanupRequest, max_age_seconds=max_age_seconds, repo=repo, dry_run=dry_run)


@get("limits", directing.LimitsReport)
def limits(*, tenant: str | None = None) -> None: ...


@put("limits", directing.LimitsReport)
def set_limits(limits: Mapping[str, object], *, tenant: str | None = None) -> Sent:
    """Replaces all of the tenant's limits."""
    return Sent(body_of(directing.Limits, **limits), {"tenant": tenant})


@post("targets", directing.Target, created=True)
def add_target(name: str, url: str, *, always: bool = False) -> BaseModel:
    return body_of(directing.TargetRequest, name=name, url=url, always=always)


@get("targets", Page[directing.Target])
def targets(*, after: str | None = None, limit: int = 100) -> None: ...


@delete("targets", directing.Target)
def remove_target(name: str) -> None: ...


@get("leases", Page[report.LeaseReport])
def leases(*, after: str | None = None, limit: int = 100) -> None: ...


@get("workers", Page[report.WorkerReport])
def workers(*, after: str | None = None, limit: int = 100) -> None:
    """The agent workers that are alive."""


@get("audit", Page[report.AuditEvent])
def audit(
    *,
    tenant: str | None = None,
    since: str | None = None,
    after: str | None = None,
    limit: int = 100,
) -> None:
    """Every event of the tenant, oldest first. `since` is a duration."""


@get("spend", costs.Spending, timeout=300)
def spend(*, since: str | None = None, by: Sequence[str] = ()) -> None:
    """Also of runs that have been removed. `by`: user, repo, model, outcome or label:NAME."""


@get("spend/usual", costs.UsualCosts, timeout=10)
def usual_costs(*, repo: str) -> None:
    """What a task has lately cost in this repository."""


@post("gc", report.Collected)
def gc(*, older_than: str | None = None, dry_run: bool = False) -> BaseModel:
    """Remove runs that ended long ago, with their logs and saved work. Branches stay."""
    return body_of(wire.GcRequest, older_than=older_than, dry_run=dry_run)


@post("tokens", report.NewToken, created=True)
def create_token(
    name: str,
    kind: str,
    *,
    tenant: str | None = None,
    admin: bool = False,
    clearance: str = "UNCLASSIFIED",
    expires_in: str | None = None,
) -> BaseModel:
    fields = {"tenant": tenant, "admin": admin, "clearance": clearance, "expires_in": expires_in}
    return body_of(wire.TokenRequest, name=name, kind=kind, **fields)


@patch("tokens", report.TokenReport)
def set_clearance(name: str, clearance: str, *, tenant: str | None = None) -> BaseModel:
    return body_of(wire.ClearanceRequest, name=name, clearance=clearance, tenant=tenant)


@put("tenants", report.TenantReport)
def set_tenant(name: str, repositories: Sequence[str] = ()) -> BaseModel:
    """Create a tenant, or replace the repositories that it may work on. With none, any."""
    return body_of(wire.TenantRequest, name=name, repositories=repositories)


@get("tenants", report.Page[report.TenantReport])
def tenants(*, after: str | None = None, limit: int = 100) -> None: ...


@post("tokens/role", report.NewToken)
def role_token(kind: str) -> BaseModel:
    """The caller's own token, narrowed to one role. `wavelease mcp` acts with this."""
    return body_of(wire.RoleRequest, kind=kind)


@post("tokens/link", wire.SignInLink, created=True)
def sign_in_link() -> None:
    """A one-time link to the board."""


@get("tokens", Page[report.TokenReport])
def tokens(*, tenant: str | None = None, after: str | None = None, limit: int = 100) -> None: ...


@delete("tokens", report.TokenReport)
def revoke_token(name: str, *, tenant: str | None = None) -> None: ...
