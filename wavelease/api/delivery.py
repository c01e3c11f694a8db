"""What the coordinator says about a run's way from its branch to production."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from wavelease.api.view import View


class Stage(StrEnum):
    STACKED = "stacked"
    """Its tasks wait for the run below it."""
    WORKING = "working"
    READY = "ready"
    """Its pull request, or its branch, is for people to merge."""
    QUEUED = "queued"
    MERGING = "merging"
    """It has its turn in the merge queue."""
    MERGED = "merged"
    """It has yet to be deployed and verified."""
    DELIVERED = "delivered"
    EMPTY = "empty"
    CLOSED = "closed"
    """A person has given it up."""


class Action(StrEnum):
    OPEN_PULL_REQUEST = "open_pull_request"
    UPDATE = "update"
    MERGE = "merge"
    DEPLOY = "deploy"


class Method(StrEnum):
    """How a merge reaches the target."""

    FAST_FORWARD = "fast-forward"
    MERGE = "merge"
    """By a merge commit that the forge makes."""
    SQUASH = "squash"
    QUEUE = "queue"
    """Through GitHub's own merge queue."""


class Check(View):
    """A forge's CI check."""

    name: str
    state: Literal["passed", "pending", "failed"]
    url: str | None = None
    optional: bool = False
    """The branch's rules require other checks, and not this one."""


class Review(View):
    task: str
    agent: str
    verdict: str | None
    """Null if a person skipped it."""
    commit: str
    stale: bool = False


class Step(View):
    """One thing that was done outside Wavelease. It is recorded before it is begun."""

    step_id: str
    action: Action
    method: Method | None
    """Of a merge."""
    target: str
    commit: str
    before: str | None
    """Where the target stood."""
    recovery_ref: str | None
    approval: str | None
    """The id of the decision that allowed it."""
    reason: str | None
    """Why it had no approval."""
    outcome: Literal["done", "failed", "abandoned"] | None
    note: str | None
    at: datetime


class DeliveryReport(View):
    deliver: Literal["branch", "pr", "merge"]
    stage: Stage
    waiting_on: str | None
    looking: bool
    """The policy worker is about to look at it again, so this may be out of date."""
    repository: str
    """Where the target moves: for a local clone, that clone and never its origin."""
    target: str
    stack_on: str | None
    commit: str | None
    """The run's own work, which verdicts and approvals name."""
    head: str | None
    """That commit, with any clean merges of the target on top."""
    checks: list[Check]
    reviews: list[Review]
    gate: str | None
    deploy: str | None
    verify: str | None
    approval: str | None
    """The id of the decision about its merge."""
    approved_by: str | None
    clone: str | None
    """The working tree in which `wavelease merge` has to finish the merge."""
    merged_commit: str | None
