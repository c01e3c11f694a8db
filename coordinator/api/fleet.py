"""Routes for those who operate a fleet."""

from coordinator.access import sign_ins, tenants, tokens
from coordinator.api.binding import Routes
from coordinator.features import limits, retention
from coordinator.features.costs import spend, usual
from coordinator.features.hosted import interruptions
from coordinator.features.notifications import targets
from coordinator.features.status import leases
from coordinator.inputs import Bearer, Caller, Service
from coordinator.views import audit, queues
from wavelease.api.operations import fleet as operations
from wavelease.api.report import (
    CleanedUp,
    NewToken,
)
from wavelease.api.wire import (
    CleanupRequest,
    RoleRequest,
    SignInLink,
)

router = Routes(tags=["operations"])

router.bind(operations.leases, leases.list_leases, name="list_leases")
router.bind(operations.workers, queues.list_workers, name="list_workers")
router.bind(operations.audit, audit.list_events, name="audit_log")
router.bind(operations.spend, spend.spend)
router.bind(operations.usual_costs, usual.usual_costs)
router.bind(operations.gc, retention.collect, name="collect")
router.bind(operations.create_token, tokens.create)
router.bind(operations.tokens, tokens.list_tokens, name="list_tokens")
router.bind(operations.revoke_token, tokens.revoke)
router.bind(operations.set_clearance, tokens.clear)
router.bind(operations.set_tenant, tenants.put)
router.bind(operations.tenants, tenants.list_tenants, name="list_tenants")
router.bind(operations.limits, limits.get, name="get_limits")
router.bind(operations.set_limits, limits.put)
router.bind(operations.add_target, targets.register)
router.bind(operations.targets, targets.list_targets, name="list_targets")
router.bind(operations.remove_target, targets.remove)


@router.serve(operations.cleanup)
def cleanup(backend: Service, caller: Caller, request: CleanupRequest) -> CleanedUp:
    return interruptions.cleanup(backend, caller, request)


@router.serve(operations.role_token)
def role_token(backend: Service, caller: Caller, bearer: Bearer, request: RoleRequest) -> NewToken:
    return tokens.for_role(backend, caller, bearer.credentials if bearer else "", request)


@router.serve(operations.sign_in_link)
def sign_in_link(backend: Service, caller: Caller, bearer: Bearer) -> SignInLink:
    return sign_ins.create_link(backend, caller, bearer.credentials if bearer else "")
