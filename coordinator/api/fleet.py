"""Routes for those who operate a fleet."""

from coordinator.access import sign_ins, tenants, tokens
from coordinator.api.binding import Routes
from coordinator.engine.attempts import presence
from coordinator.engine.leases import overview
from coordinator.engine.limits import tenant_limits
from coordinator.features import retention
from coordinator.features.hosted import interruptions
from coordinator.features.notifications import targets
from coordinator.inputs import Bearer, Caller, Id, Paged, Service
from coordinator.views import audit
from wavelease.api.directing import Limits, LimitsReport, Target, TargetRequest
from wavelease.api.operations import fleet as operations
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

router = Routes(tags=["operations"])


@router.serve(operations.leases)
def list_leases(backend: Service, caller: Caller, window: Paged) -> Page[LeaseReport]:
    return overview.list_leases(backend, caller, window)


@router.serve(operations.workers)
def list_workers(backend: Service, caller: Caller, window: Paged) -> Page[WorkerReport]:
    return presence.list_workers(backend, caller, window)


@router.serve(operations.audit)
def audit_log(
    backend: Service,
    caller: Caller,
    window: Paged,
    tenant: Id | None = None,
    since: Duration | None = None,
) -> Page[AuditEvent]:
    """Every event of the tenant, oldest first."""
    return audit.list_events(backend, caller, tenant, since, window)


@router.serve(operations.cleanup)
def cleanup(backend: Service, caller: Caller, request: CleanupRequest) -> CleanedUp:
    return interruptions.cleanup(backend, caller, request)


@router.serve(operations.gc)
def collect(backend: Service, caller: Caller, request: GcRequest) -> Collected:
    return retention.collect(backend, caller, request)


@router.serve(operations.create_token)
def create_token(backend: Service, caller: Caller, request: TokenRequest) -> NewToken:
    return tokens.create(backend, caller, request)


@router.serve(operations.role_token)
def role_token(backend: Service, caller: Caller, bearer: Bearer, request: RoleRequest) -> NewToken:
    return tokens.for_role(backend, caller, bearer.credentials if bearer else "", request)


@router.serve(operations.sign_in_link)
def sign_in_link(backend: Service, caller: Caller, bearer: Bearer) -> SignInLink:
    return sign_ins.create_link(backend, caller, bearer.credentials if bearer else "")


@router.serve(operations.tokens)
def list_tokens(
    backend: Service, caller: Caller, window: Paged, tenant: Id | None = None
) -> Page[TokenReport]:
    return tokens.list_tokens(backend, caller, tenant, window)


@router.serve(operations.revoke_token)
def revoke_token(
    backend: Service, caller: Caller, name: Id, tenant: Id | None = None
) -> TokenReport:
    return tokens.revoke(backend, caller, name, tenant)


@router.serve(operations.set_clearance)
def set_clearance(backend: Service, caller: Caller, request: ClearanceRequest) -> TokenReport:
    return tokens.clear(backend, caller, request)


@router.serve(operations.set_tenant)
def set_tenant(backend: Service, caller: Caller, request: TenantRequest) -> TenantReport:
    """Create a tenant, or replace its repositories."""
    return tenants.put(backend, caller, request)


@router.serve(operations.tenants)
def list_tenants(backend: Service, caller: Caller, window: Paged) -> Page[TenantReport]:
    return tenants.list_tenants(backend, caller, window)


@router.serve(operations.limits)
def get_limits(backend: Service, caller: Caller, tenant: Id | None = None) -> LimitsReport:
    return tenant_limits.get(backend, caller, tenant)


@router.serve(operations.set_limits)
def set_limits(
    backend: Service, caller: Caller, request: Limits, tenant: Id | None = None
) -> LimitsReport:
    return tenant_limits.put(backend, caller, tenant, request)


@router.serve(operations.add_target)
def add_target(backend: Service, caller: Caller, request: TargetRequest) -> Target:
    return targets.register(backend, caller, request)


@router.serve(operations.targets)
def list_targets(backend: Service, caller: Caller, window: Paged) -> Page[Target]:
    return targets.list_targets(backend, caller, window)


@router.serve(operations.remove_target)
def remove_target(backend: Service, caller: Caller, name: Id) -> Target:
    return targets.remove(backend, caller, name)
