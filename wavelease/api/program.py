"""What a coordinating agent asks and is told: a product's state, drafts, news, SQL and exports."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from wavelease.api.actions import BacklogComment, BacklogTask
from wavelease.api.decisions import Prose
from wavelease.api.initiatives import Charter, InitiativeSummary
from wavelease.api.knowledge import Entry
from wavelease.api.report import Event, Report
from wavelease.api.view import View
from wavelease.api.wire import Request
from wavelease.base.money import Dollars
from wavelease.plan.fields import Command, Duration, Identifier, LeasePaths, Name
from wavelease.plan.roster import DEFAULT_AGENT

Item = dict[str, JsonValue]


class ProductOwnRequest(Request):
    session: Name = "default"
    """Tells two coordinators of one person apart."""
    lasts: Duration = "15m"
    take_over: bool = False
    """From another coordinator of the same person; or as an admin, from anyone."""


class Ownership(View):
    product: str
    owner: str | None
    owner_until: datetime | None


class ProductSummary(Ownership):
    """Each list has its most urgent or latest first."""

    repositories: list[str]
    initiatives: list[Item]
    decisions: list[Item]
    runs: list[Item]
    """Those that are open."""
    pull_requests: list[Item]
    merged: list[Item]
    leases: list[Item]
    events: list[Item]
    knowledge: list[Item]
    left_out: dict[str, int] = {}
    """How many of each list did not fit, of those that were read."""


class NewsRequest(Request):
    session: Name = "default"
    timeout_seconds: float = Field(300, ge=0, le=600)


class News(View):
    events: list[Item]
    decisions: list[Item]
    """Those among the events that still wait for a person."""
    is_idle: bool
    """No run is open and no decision waits, so there is nothing to wait for."""


class DraftRequest(Request):
    initiative_id: Identifier
    goal: Prose
    repos: list[Command] = Field([], max_length=20)
    """By default, all of the product's."""
    budget_usd: Dollars = 5
    """For each repository's planner."""


class DraftedPlan(View):
    repo: str
    run_id: str
    """The planner's."""
    status: str
    plan: Item | None = None
    problems: list[str] = []


class Draft(View):
    charter: Charter | None
    """Null until every planner is done."""
    plans: list[DraftedPlan]


class HelpRequest(Request):
    description: Annotated[Prose, Field(max_length=20_000)]
    agent: Name = DEFAULT_AGENT
    writes: LeasePaths = []
    """For an implementer. With none, it leases as it goes."""


class Help(View):
    alias: str


class SqlRequest(Request):
    sql: Annotated[Prose, Field(max_length=50_000)]
    parameters: list[str | int | float | bool | None] = Field([], max_length=1_000)
    since: Duration | None = None
    """The views then hold only the runs that were submitted, and the spend, since then."""


class Rows(View):
    rows: list[Item]


class Snapshot(View):
    format: Literal["wavelease.initiative/1"] = "wavelease.initiative/1"
    exported_at: datetime
    initiative: InitiativeSummary
    events: list[Event]
    runs: list[Report]
    backlog: list[BacklogTask]
    comments: list[BacklogComment]
    knowledge: list[Entry]
