"""Sessions, files and comparisons, as callers send and read them."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from wavelease.api.logged_values import (
    AS_TEXT,
    NOT_BLANK,
    Line,
    Metadata,
    Number,
    Passage,
    Passages,
)
from wavelease.api.view import View
from wavelease.api.wire import Request

MAX_FILE = 20 * 2**20
TOO_LARGE = "is over the limit of 20 MB"
COMPARED = "wavelease-compare"
"""The artifact type of a comparison's images. It hides them, so it is none that a model picks."""

FileName = Annotated[str, Field(max_length=4_096), AS_TEXT, NOT_BLANK]
Status = Literal["in_progress", "completed", "failed", "interrupted"]


class SessionStart(Request):
    worktree_name: Line
    ticket_id: Line | None = None
    ticket_title: Passage | None = None
    branch_name: Line | None = None
    mode: Literal["local", "remote"] = "local"
    max_iterations: Number = 10
    parent_session_id: Line | None = None


class SessionEnd(Request):
    status: Literal["completed", "failed", "interrupted"]
    total_input_tokens: Number = 0
    total_output_tokens: Number = 0
    final_result: Metadata | None = None


class SessionReport(View):
    """One that was logged; or a run, or an attempt."""

    id: str
    kind: Literal["logged", "run", "attempt"]
    parent: str | None
    worktree: str
    ticket: str | None
    title: str | None
    branch: str | None
    status: Status
    iterations: int
    tokens: int
    input_tokens: int | None
    output_tokens: int | None
    duration: float
    """In seconds, so far."""
    started: datetime
    ended: datetime | None
    user: str
    final_result: Metadata | None


class Upload(Request):
    name: FileName
    content: str
    """In base64."""
    artifact_type: Line = "artifact"
    description: Passage = ""


class File(View):
    file_id: int
    name: str
    artifact_type: str
    description: str
    size: int
    sha256: str
    is_image: bool
    task: str | None
    attempt: int | None
    created_at: datetime


class Wanted(View):
    """The paths that an agent has asked its worker to keep."""

    paths: list[str]


class Severity(StrEnum):
    """The worst first."""

    CRITICAL = "CRITICAL"
    NOTABLE = "NOTABLE"
    MINOR = "MINOR"
    GOOD = "GOOD"

    def is_at_least(self, other: "Severity") -> bool:
        return list(Severity).index(self) <= list(Severity).index(other)


class Comparison(Request):
    """Of one pair of images. Each of the three is a file's id."""

    name: FileName
    severity: Severity
    percent_different: float = Field(ge=0, le=100)
    findings: Passages = []
    before: Number | None = None
    after: Number | None = None
    difference: Number | None = None
