"""The operations that take runs through the merge queue."""

from collections.abc import Sequence

from pydantic import BaseModel

from wavelease.api import wire
from wavelease.api.delivery import Step
from wavelease.api.directing import Approved, QueueEntry
from wavelease.api.operations.declaring import body_of, get, patch, post
from wavelease.api.report import Page, RunSummary


@get("queue", Page[QueueEntry])
def queue(*, repo: str | None = None, after: str | None = None, limit: int = 100) -> None:
    """The runs that wait to merge: by repository and target, and then oldest first."""


@post("queue/approve", Approved)
def approve_merges(decision_ids: Sequence[str]) -> BaseModel:
    """Each is an entry's `delivery.approval`. Nothing is approved if any is out of date."""
    return body_of(wire.ApproveRequest, decision_ids=decision_ids)


@post("runs/{run_id}/delivery", RunSummary)
def refresh_delivery(run_id: str) -> None:
    """Have its branch and pull request looked at now, and not at the next poll."""


@patch("runs/{run_id}/delivery", RunSummary)
def amend_delivery(
    run_id: str, *, gate: str | None = None, deploy: str | None = None, verify: str | None = None
) -> BaseModel:
    """Replace these commands. An approval that showed the old ones is void."""
    return body_of(wire.AmendRequest, gate=gate, deploy=deploy, verify=verify)


@post("runs/{run_id}/delivery/merge", Step)
def claim_merge(run_id: str) -> None:
    """For `wavelease merge`, which carries the step out in the caller's clone."""
