"""The knowledge base's entries and answers, as callers send and read them."""

from datetime import date, datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from wavelease.api.logged_values import AS_LIST, AS_TEXT, NOT_BLANK, Line, Number, Passage
from wavelease.api.view import View
from wavelease.api.wire import CommitId, Request
from wavelease.base import globs
from wavelease.base.levels import Level
from wavelease.plan.fields import Command, Duration, Name

MAX_BODY = 100_000
MOST_PATTERNS = 50


def _trimmed(text: str) -> str:
    """So that it is the same after an export and an import."""
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\n").rstrip()


InsightType = Literal[
    "mistake", "success_pattern", "codebase_gotcha", "optimization", "rule_learned"
]
Body = Annotated[str, Field(max_length=MAX_BODY), AS_TEXT, AfterValidator(_trimmed)]
Confidence = Annotated[float, Field(ge=0, le=1)]
Glob = Annotated[Line, AfterValidator(globs.normalise)]
FilePatterns = Annotated[list[Glob], Field(max_length=MOST_PATTERNS), AS_LIST]
ErrorPatterns = Annotated[list[Line], Field(max_length=MOST_PATTERNS), AS_LIST]
Days = Annotated[int, Field(ge=1, le=366)]
TokenBudget = Annotated[int, Field(ge=100, le=50_000)]
Question = Annotated[Passage, NOT_BLANK]


class Kind(StrEnum):
    INSIGHT = "insight"
    PAGE = "page"
    PREFERENCE = "preference"
    CLAIM = "claim"
    SOURCE = "source"
    """A source's hub note."""
    SPINE = "spine"
    """A spine's apex, or one of its dimensions."""


EXTRACTED = (Kind.CLAIM, Kind.SOURCE, Kind.SPINE)
"""Only an extraction makes these."""


class Standing(StrEnum):
    ACTIVE = "active"
    CANDIDATE = "candidate"
    """A preference that an agent has inferred, and its person has yet to confirm."""
    SUPERSEDED = "superseded"


class Content(Request):
    """What an export keeps of an entry."""

    kind: Kind = Kind.PAGE
    title: Line
    body: Body = ""
    insight_type: InsightType | None = None
    category: Line | None = None
    evidence: Passage | None = None
    confidence: Confidence = 0.5
    file_patterns: FilePatterns = []
    error_patterns: ErrorPatterns = []
    commit: CommitId | None = None
    """The commit at which it was true."""
    possibly_stale: bool = False
    level: Level = Level.UNCLASSIFIED
    repository: Command | None = None
    """As entries show it. With neither this nor a product, it holds for the whole tenant."""
    product: Name | None = None


class EntryRequest(Content):
    repo: Command | None = None
    """A clone or URL, in place of `repository`."""
    supersedes: Number | None = None
    candidate: bool = False
    """A preference that is yet to be confirmed. Any that no person has sent is."""


class Entry(View):
    entry_id: int
    kind: Kind
    standing: Standing
    level: Level
    title: str
    body: str
    insight_type: str | None
    category: str | None
    evidence: str | None
    confidence: float
    validations: int
    file_patterns: list[str]
    error_patterns: list[str]
    commit: str | None
    possibly_stale: bool
    repository: str | None
    product: str | None
    superseded_by: int | None
    author: str
    session_id: str | None
    """Where it was learned."""
    created_at: datetime


class Validated(View):
    validated: bool
    """False if this attempt has done so before, or wrote it."""
    confidence: float


class LevelRequest(Request):
    level: Level


class SupersedeRequest(Request):
    by: Number


class LinkRequest(Request):
    target_id: Number
    relation: Line = "related"


class Link(View):
    note_id: int
    target_id: int
    relation: str
    by_person: bool


class PruneRequest(Request):
    older_than: Duration = "90d"
    dry_run: bool = False


class Pruned(View):
    entries: list[Entry]


class Query(Request):
    query: Question
    max_tokens: TokenBudget = 2_000
    repo: Command | None = None
    """Only what holds for this clone or URL."""


class Citation(View):
    entry_id: int
    kind: Kind
    title: str


class Quoted(Citation):
    source: str | None = None
    """Of a claim."""
    page: int | None = None


class Found(View):
    section: str
    """Markdown: the index, and then the best entries."""
    citations: list[Quoted]


class Asked(View):
    query: str
    times: int
    found_nothing: int


class Cited(Citation):
    times: int


class Day(View):
    day: date
    queries: int
    tokens_served: int
    agent_tokens: int
    """What fleet attempts and logged sessions used."""


class Usage(View):
    days: int
    queries: int
    found_nothing: int
    most_asked: list[Asked]
    most_cited: list[Cited]
    never_cited: list[Citation]
    by_day: list[Day]
    tokens_served_change: float | None
    """The second half of the period over the first. Null if the first had none."""
    agent_tokens_change: float | None
