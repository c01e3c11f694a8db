"""Products and initiatives, as callers write and read them."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Self

from pydantic import Field, model_validator

from wavelease.api.actions import Confirmation
from wavelease.api.decisions import ListedDecision, Prose, Words
from wavelease.api.report import LeaseReport, RunSummary
from wavelease.api.view import View
from wavelease.api.wire import Request
from wavelease.base.levels import Level
from wavelease.plan.fields import (
    Command,
    Count,
    Duration,
    ExactPaths,
    Identifier,
    Name,
    Names,
    OneOrMore,
)
from wavelease.plan.model import Section

# All of a charter is shown in its approval, and goes into every prompt.
_MAX_CHARTER = 40_000


class ReviewRule(Request):
    """A change to any of these paths needs the verdict of each of these agents."""

    paths: ExactPaths = Field(min_length=1)
    agents: Names = Field(min_length=1, max_length=10)


class ProductRequest(Request):
    name: Identifier
    repos: list[Command] = Field(min_length=1, max_length=200)
    """Paths or git URLs. Any clone or spelling stands for its repository."""
    reviews: list[ReviewRule] = Field([], max_length=100)


class Product(View):
    name: str
    repositories: list[str]
    locations: list[str]
    """A path or URL for each, as it was registered."""
    reviews: list[ReviewRule]


class Charter(Section):
    """What a person approves before any implementer starts."""

    goal: Prose
    """What is wanted."""
    non_goals: OneOrMore[Words] = []
    scope: OneOrMore[Words] = []
    """Where: repositories, services and paths."""
    risks: OneOrMore[Words] = []
    acceptance: OneOrMore[Words] = []
    pull_requests: OneOrMore[Words] = []
    """How the work is cut."""
    ships_together: OneOrMore[Words] = []
    tasks: OneOrMore[Words] = []
    """The graph that is foreseen, a task a line."""

    @model_validator(mode="after")
    def _is_short(self) -> Self:
        if len(self.model_dump_json().encode()) > _MAX_CHARTER:
            raise ValueError(f"is over {_MAX_CHARTER:,} bytes")
        return self

    def sections(self) -> dict[str, str]:
        """Those that say something, as text."""
        return {
            name: value if isinstance(value, str) else "\n".join(f"- {item}" for item in value)
            for name, value in self
            if value
        }


class InitiativeRequest(Request):
    initiative_id: Identifier
    charter: Charter
    product: Name | None = None
    """Its runs may work only on this product's repositories."""
    members: Names = Field([], max_length=1_000)
    """Names of tokens. Its creator is always one."""
    capacity: Count | None = None
    """The most attempts that its runs may have at once."""
    level: Level = Level.UNCLASSIFIED
    confirmation: Confirmation = Confirmation.MEMBER


class InitiativeChange(Request):
    """What is left out stays as it is."""

    charter: Charter | None = None
    members: Names | None = Field(None, min_length=1, max_length=1_000)
    capacity: int | None = Field(None, ge=0, le=1_000_000)
    """0 lifts the ceiling."""
    add_members: Names = Field([], max_length=1_000)
    remove_members: Names = Field([], max_length=1_000)
    level: Level | None = None
    confirmation: Confirmation | None = None


class CompleteRequest(Request):
    lessons: Annotated[Prose, Field(max_length=20_000)] | None = None
    """What later work should know. Without them, a question asks for them."""


class OwnRequest(Request):
    lasts: Duration = "15m"


class InitiativeStatus(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"
    COMPLETED = "completed"


class Initiative(View):
    initiative_id: str
    product: str | None
    status: InitiativeStatus
    archived: bool
    level: Level
    masked: bool
    """It is above the reader's clearance, so its charter is not shown."""
    confirmation: Confirmation
    charter: Charter
    charter_version: int
    rejected_by: str | None = None
    approved_by: str | None
    """Null until this version of the charter is approved."""
    approval: str | None
    """The id of the latest decision about the charter."""
    members: list[str]
    capacity: int | None
    owner: str | None
    owner_until: datetime | None
    created_at: datetime


class InitiativeSummary(Initiative):
    """What someone who takes it up again needs to know."""

    runs: list[RunSummary]
    """Those that are open."""
    decisions: list[ListedDecision]
    """Those that are unanswered, approvals among them."""
    leases: list[LeaseReport]
    pull_requests: list[RunSummary]
    """The runs whose pull requests are open."""
    undeployed: list[RunSummary]
    """The runs that are merged, but not yet deployed and verified."""
    unfinished: list[str]
    """All that keeps it from being completed, in words."""
