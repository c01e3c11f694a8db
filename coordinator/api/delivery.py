"""Routes for deliveries and the merge queue."""

from fastapi import APIRouter

from coordinator.features.delivery import control, queue
from coordinator.inputs import Caller, Id, Paged, Service
from wavelease.api.delivery import Step
from wavelease.api.directing import Approved, QueueEntry
from wavelease.api.report import Page, RunSummary
from wavelease.api.wire import AmendRequest, ApproveRequest

router = APIRouter(tags=["delivery"])


@router.get("/queue")
def list_queue(
    backend: Service, caller: Caller, window: Paged, repo: Id | None = None
) -> Page[QueueEntry]:
    """By repository and target, and then oldest first."""
    return queue.list_entries(backend, caller, repo, window)


@router.post("/queue/approve")
def approve_merges(backend: Service, caller: Caller, request: ApproveRequest) -> Approved:
    """Nothing is approved if any of these decisions is out of date."""
    return queue.approve(backend, caller, request)


@router.post("/runs/{run_id}/delivery")
def refresh_delivery(backend: Service, caller: Caller, run_id: Id) -> RunSummary:
    """Look at its branch and pull request now."""
    return control.refresh(backend, caller, run_id)


@router.patch("/runs/{run_id}/delivery")
def amend_delivery(
    backend: Service, caller: Caller, run_id: Id, request: AmendRequest
) -> RunSummary:
    return control.amend(backend, caller, run_id, request)


@router.post("/runs/{run_id}/delivery/merge")
def claim_merge(backend: Service, caller: Caller, run_id: Id) -> Step:
    """For `wavelease merge`, which carries the step out in the caller's clone."""
    return control.claim_merge(backend, caller, run_id)
