"""What those who direct or administer a fleet see and set: the board, limits and targets."""

from datetime import datetime
from typing import Literal

from wavelease.api.decisions import Decision, ListedDecision
from wavelease.api.delivery import DeliveryReport
from wavelease.api.report import Outcome, RunSummary
from wavelease.api.view import View
from wavelease.api.wire import Request
from wavelease.base.money import Dollars
from wavelease.plan.fields import Argument, Count, Identifier, Name
from wavelease.plan.model import Weight


class Stuck(View):
    """A task that is blocked or stalled."""

    run_id: str
    alias: str | None
    """Null for a hosted run as a whole."""
    reason: str
    decision_id: str | None = None


class Rollup(RunSummary):
    ready: int
    running: int
    waiting: int
    resumable: int = 0
    """The tasks that no decision holds, and that need only their run to be resumed."""
    stalled: list[Stuck]
    blocked: list[Stuck]
    attempts: dict[Outcome, int]


class CoolDown(View):
    provider: str
    until: datetime


class HeldUp(View):
    """Work that does not move: checkouts, saves, landings, deliveries or notifications."""

    reason: str
    since: datetime
    jobs: int
    run_ids: list[str]
    """The first few."""


class Board(View):
    """One page of it. The totals are of all pages."""

    decisions: list[ListedDecision]
    """The most urgent first."""
    runs: list[Rollup]
    """Those with a running attempt first, and then the oldest."""
    cool_downs: list[CoolDown]
    held_up: list[HeldUp]
    open_decisions: int
    open_runs: int
    next: str | None


class QueueEntry(View):
    """A run in the merge queue of its repository and target."""

    position: int
    run_id: str
    goal: str
    repository: str
    pull_request: str | None
    paused: bool
    queued_at: datetime
    delivery: DeliveryReport
    risks: list[str] = []
    """Its caveats, and then the risks that its initiative's charter names."""


class Approved(View):
    decisions: list[Decision]
    """In the order in which their runs will merge."""


class Limits(Request):
    """A tenant's ceilings. What is left out has none."""

    running: Count | None = None
    """Attempts at once, in the whole tenant."""
    per_repo: Count | None = None
    weight: dict[Weight, Count] = {}
    harness: dict[Name, Count] = {}
    monthly_usd: Dollars | None = None


class LimitsReport(View):
    limits: Limits
    month: str
    spent_usd: float
    extended_usd: float
    """What answers have added to this month's ceiling."""


class TargetRequest(Request):
    name: Identifier
    url: Argument
    """http or https for a signed webhook. Anything else is an Apprise URL."""
    always: bool = False
    """Also tell it of runs that do not name it, and of decisions without a run."""


class Target(View):
    name: str
    kind: Literal["webhook", "apprise"]
    always: bool
    secret: str | None = None
    """A webhook's signing secret. Shown once, when it is registered."""
