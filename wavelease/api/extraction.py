"""Sources, and the extraction of claims from them, as callers send and read them."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, FiniteFloat, model_validator

from wavelease.api.logged_values import Line, Number
from wavelease.api.view import View
from wavelease.api.wire import Request
from wavelease.base.text import storable
from wavelease.plan.fields import Identifier, Name
from wavelease.plan.model import BudgetOrNone
from wavelease.plan.rubric import Rubric

MAX_SOURCE = 100 * 2**20
TOO_LARGE = "is larger than a source's limit of 100 MB"
LABEL = "extraction"
"""Of an extraction's run. Its value is the project."""

SourceName = Annotated[str, Field(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$", max_length=100)]
Position = Annotated[int, Field(ge=0, le=10**10)]
Cell = Annotated[str, Field(max_length=400), AfterValidator(storable)]
Page = Annotated[int, Field(ge=1, le=10**9)]


class Document(View):
    content_hash: str
    """The SHA-256 of the file."""
    characters: int
    pages: int | None
    pages_without_text: int


class SliceRequest(Request):
    """Pages count from 1, and include the last. Characters count from 0, and do not."""

    page_start: Page | None = None
    page_end: Page | None = None
    char_start: Position | None = None
    char_end: Position | None = None
    chapter: Page | Line | None = None
    """A bookmark's title, or the number of a chapter."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        kinds = (self.page_start, self.page_end), (self.char_start, self.char_end), (self.chapter,)
        if sum(any(value is not None for value in kind) for kind in kinds) != 1:
            raise ValueError("give page_start and page_end, char_start and char_end, or chapter")
        return self


class Derivation(Request):
    """A number that can be computed from a table."""

    name: Line | None = None
    op: Literal["count", "sum", "mean", "median", "min", "max"]
    column: Line | None = None
    where: dict[Line, Cell | bool | int | FiniteFloat] = Field({}, max_length=20)
    """Only the rows that have these values."""

    @model_validator(mode="after")
    def _has_a_column(self) -> Self:
        if self.op != "count" and not self.column:
            raise ValueError(f"{self.op} needs a `column`")
        return self


class About(Request):
    """What is said of a source in its hub note."""

    title: Line | None = None
    authors: Annotated[list[Line], Field(max_length=200)] | Line | None = None
    year: Number | Line | None = None
    venue: Line | None = None
    doi: Line | None = None
    doc_type: Line | None = None
    derivations: list[Derivation] = Field([], max_length=100)


class SourceRequest(About):
    name: SourceName
    path: str | None = None
    """`wavelease mcp extraction` sends that file, and puts its hash here."""
    content_hash: Line | None = None
    kind: Literal["document", "data"] = "document"
    graph: SourceName | None = None
    """A stored source whose content this has."""
    slices: list[SliceRequest] = Field([], max_length=5_000)


class ExtractionRequest(Request):
    model_config = ConfigDict(serialize_by_alias=True)

    sources: list[SourceRequest] = Field(min_length=1, max_length=1_000)
    rubric: Rubric | Name = Field(alias="schema")
    project: Name
    target_entry_id: Number | Line | None = None
    hub_per_source: bool = True
    batch_size: Position = 0
    """How many sources are worked on at once. 0 is all."""
    synthesis_label: Name | None = None
    parent_label: Name | None = None
    spines: list[Name] = Field([], max_length=20)
    multi_spine: bool = False
    synthesize: bool = True
    slice_window: Position = 0
    slice_overlap: Position = 0
    slice_threshold: Position = 0
    reextract: bool = False
    dispatch: Literal["fleet", "host"] = "fleet"
    budget: BudgetOrNone | None = None
    harness: Identifier | None = None
    model: Name | None = None


class Source(View):
    name: str
    hub_id: int
    content_hash: str
    claims: int
    audited: int


class Dimension(View):
    name: str
    note_id: int


class Spine(View):
    label: str
    apex_id: int
    parent: str | None
    dimensions: list[Dimension]


class Project(View):
    project: str
    sources: list[Source]
    spines: list[Spine]


class Extraction(View):
    run_id: str
    sources: list[Source]
    slices_done: int
    slices_to_do: int
    structure: list[Spine]
    """The spines that it fills."""
    ignored_spines: list[str]
    """In scope, but not filled."""
    broken_spines: list[str]
    """A node of theirs has been removed."""
    unknown_spines: list[str]
    warnings: list[str]
