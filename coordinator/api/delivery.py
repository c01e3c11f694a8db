"""Routes for deliveries and the merge queue."""

from coordinator.api.binding import Routes
from coordinator.features.delivery import control, queue
from coordinator.inputs import Caller, Id, Paged, Service
from wavelease.api.delivery import Step
from wavelease.api.directing import Approved, QueueEntry
from wavelease.api.operations import delivery as operations
from wavelease.api.report import Page, RunSummary
from wavelease.api.wire import AmendRequest, ApproveRequest

router = Routes(tags=["delivery"])


@router.serve(operations.queue)
def list_queue(
    backend: Service, caller: Caller, window: Paged, repo: Id | None = None
) -> Page[QueueEntry]:
    """By repository and target, and then oldest first."""
    return queue.list_entries(backend, caller, repo, window)


@router.serve(operations.approve_merges)
def approve_merges(backend: Service, caller: Caller, request: ApproveRequest) -> Approved:
    """Nothing is approved if any of these decisions is out of date."""
    return queue.approve(backend, caller, request)


@router.serve(operations.refresh_delivery)
def refresh_delivery(backend: Service, caller: Caller, run_id: Id) -> RunSummary:
    """Look at its branch and pull request now."""
    return control.refresh(backend, caller, run_id)


@router.serve(operations.amend_delivery)
def amend_delivery(
    backend: Service, caller: Caller, run_id: Id, request: AmendRequest
) -> RunSummary:
    return control.amend(backend, caller, run_id, request)


@router.serve(operations.claim_merge)
def claim_merge(backend: Service, caller: Caller, run_id: Id) -> Step:
    return control.claim_merge(backend, caller, run_id)
