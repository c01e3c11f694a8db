"""Questions put to an initiative's planner, as callers ask and read them."""

from datetime import datetime
from typing import Literal

from wavelease.api.actions import Suggestion
from wavelease.api.decisions import Prose
from wavelease.api.view import View
from wavelease.api.wire import Request
from wavelease.base.levels import Level
from wavelease.base.money import Dollars
from wavelease.plan.fields import Identifier, Name

Order = Literal["recency", "cost", "asker"]


class ConsultRequest(Request):
    question: Prose
    budget_usd: Dollars = 2
    harness: Identifier | None = None
    model: Name | None = None


class LoggedConsult(View):
    consult_id: str
    """Also the id of its run."""
    asker: str
    asked_at: datetime
    status: Literal["thinking", "answered", "failed"]
    tokens: int
    usd: float | None
    """Null when it is unknown."""
    level: Level
    masked: bool
    excerpt: str | None
    """Of the question. Null if it is masked."""


class Source(View):
    ref: str
    """Such as `run:ID`, `task:3`, `decision:ID`, `kb:12` or `charter`."""
    title: str


class Suggested(View):
    index: int
    action: Suggestion | None
    """Null if the planner's words make no action."""
    words: str
    action_id: str | None
    """Set while it is staged, and once it is executed."""
    failure: str | None
    """Why its latest action failed, if it did."""


class Consult(LoggedConsult):
    initiative_id: str
    question: str
    answer: str | None
    """Or why there is none yet."""
    citations: list[Source]
    suggested_actions: list[Suggested]


class Spent(View):
    consults: int = 0
    tokens: int = 0
    input_tokens: int = 0
    """With those that were read from a cache."""
    output_tokens: int = 0
    usd: float = 0
    """As budgets count it, so tokens that came with no cost are charged."""


class ConsultSpend(View):
    """In this calendar month of UTC. All zeros for someone who is not a member."""

    month: str
    initiative: Spent
    own: Spent
    by_person: dict[str, Spent]
