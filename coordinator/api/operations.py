"""Routes for those who operate a fleet."""

from fastapi import APIRouter

from coordinator.access import sign_ins, tenants, tokens
from coordinator.engine.attempts import presence
from coordinator.engine.leases import overview
from coordinator.engine.limits import tenant_limits
from coordinator.features import retention
from coordinator.features.hosted import interruptions
from coordinator.features.notifications import targets
from coordinator.inputs import Bearer, Caller, Id, Paged, Service
from coordinator.views import audit
from wavelease.api.directing import Limits, LimitsReport, Target, TargetRequest
from wavelease.api.report import (
    AuditEvent,
    CleanedUp,
    Collected,
    LeaseReport,
    NewToken,
    Page,
    TenantReport,
    TokenReport,
    WorkerReport,
)
from wavelease.api.wire import (
    CleanupRequest,
    ClearanceRequest,
    GcRequest,
    RoleRequest,
    SignInLink,
    TenantRequest,
    TokenRequest,
)
from wavelease.plan.fields import Duration

router = APIRouter(tags=["operations"])


@router.get("/leases")
def list_leases(backend: Service, caller: Caller, window: Paged) -> Page[LeaseReport]:
    return overview.list_leases(backend, caller, window)


@router.get("/workers")
def list_workers(backend: Service, caller: Caller, window: Paged) -> Page[WorkerReport]:
    return presence.list_workers(backend, caller, window)


@router.get("/audit")
def audit_log(
    backend: Service,
    caller: Caller,
    window: Paged,
    tenant: Id | None = None,
    since: Duration | None = None,
) -> Page[AuditEvent]:
    """Every event of the tenant, oldest first."""
    return audit.list_events(backend, caller, tenant, since, window)


@router.post("/cleanup")
def cleanup(backend: Service, caller: Caller, request: CleanupRequest) -> CleanedUp:
    return interruptions.cleanup(backend, caller, request)


@router.post("/gc")
def collect(backend: Service, caller: Caller, request: GcRequest) -> Collected:
    return retention.collect(backend, caller, request)


@router.post("/tokens", status_code=201)
def create_token(backend: Service, caller: Caller, request: TokenRequest) -> NewToken:
    return tokens.create(backend, caller, request)


@router.post("/tokens/role")
def role_token(backend: Service, caller: Caller, bearer: Bearer, request: RoleRequest) -> NewToken:
    """The caller's own token, narrowed to one role. `wavelease mcp` acts with this."""
    return tokens.for_role(backend, caller, bearer.credentials if bearer else "", request)


@router.post("/tokens/link", status_code=201)
def sign_in_link(backend: Service, caller: Caller, bearer: Bearer) -> SignInLink:
    """A one-time link to the board."""
    return sign_ins.create_link(backend, caller, bearer.credentials if bearer else "")


@router.get("/tokens")
def list_tokens(
    backend: Service, caller: Caller, window: Paged, tenant: Id | None = None
) -> Page[TokenReport]:
    return tokens.list_tokens(backend, caller, tenant, window)


@router.delete("/tokens")
def revoke_token(
    backend: Service, caller: Caller, name: Id, tenant: Id | None = None
) -> TokenReport:
    return tokens.revoke(backend, caller, name, tenant)


@router.patch("/tokens")
def set_clearance(backend: Service, caller: Caller, request: ClearanceRequest) -> TokenReport:
    return tokens.clear(backend, caller, request)


@router.put("/tenants")
def set_tenant(backend: Service, caller: Caller, request: TenantRequest) -> TenantReport:
    """Create a tenant, or replace its repositories."""
    return tenants.put(backend, caller, request)


@router.get("/tenants")
def list_tenants(backend: Service, caller: Caller, window: Paged) -> Page[TenantReport]:
    return tenants.list_tenants(backend, caller, window)


@router.get("/limits")
def get_limits(backend: Service, caller: Caller, tenant: Id | None = None) -> LimitsReport:
    return tenant_limits.get(backend, caller, tenant)


@router.put("/limits")
def set_limits(
    backend: Service, caller: Caller, request: Limits, tenant: Id | None = None
) -> LimitsReport:
    return tenant_limits.put(backend, caller, tenant, request)


@router.post("/targets", status_code=201)
def add_target(backend: Service, caller: Caller, request: TargetRequest) -> Target:
    return targets.register(backend, caller, request)


@router.get("/targets")
def list_targets(backend: Service, caller: Caller, window: Paged) -> Page[Target]:
    return targets.list_targets(backend, caller, window)


@router.delete("/targets")
def remove_target(backend: Service, caller: Caller, name: Id) -> Target:
    return targets.remove(backend, caller, name)
