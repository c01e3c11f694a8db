"""An initiative's backlog, and the staged actions that change it."""

from datetime import date, datetime
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from wavelease.api.decisions import Prose, Words
from wavelease.api.report import TaskStatus
from wavelease.api.view import View
from wavelease.api.wire import Request
from wavelease.base import paths
from wavelease.base.text import listed
from wavelease.plan.fields import Command, Name

Priority = Literal["urgent", "high", "normal", "low"]
Progress = Literal["todo", "in_progress", "done", "deferred", "cancelled"]
TaskNumber = Annotated[int, Field(ge=1, le=10**9)]
UNFINISHED = ("todo", "in_progress")
ALIAS_PREFIX = "backlog-"

ActionKind = Literal[
    "create_task",
    "link_task",
    "draft_spec",
    "set_priority",
    "set_status",
    "set_assignee",
    "set_due_date",
    "set_description",
    "set_cycle",
]


def alias_of(number: int) -> str:
    """A task of this name, in one of the initiative's runs, takes that backlog task up."""
    return f"{ALIAS_PREFIX}{number}"


class TaskChange(Request):
    """What is left out stays as it is. Null clears an assignee, a due date or a cycle."""

    title: Name = ""
    description: Words = ""
    priority: Priority = "normal"
    status: Progress = "todo"
    assignee: Name | None = None
    due_date: date | None = None
    cycle: Name | None = None
    repo: Command | None = None
    """Where an agent that it is assigned to works. By default, the initiative's only repository."""


class TaskFields(TaskChange):
    title: Name


class BacklogTask(View):
    number: int
    title: str
    description: str
    priority: Priority
    status: Progress
    assignee: str | None
    due_date: date | None
    cycle: str | None
    repo: str | None = None
    links: list[str]
    run_id: str | None
    """The run that has taken it up. It is then no longer in the backlog."""
    in_its_run: TaskStatus | None = None
    """How its task there stands. Null once that run has been removed."""
    created_at: datetime


class CommentRequest(Request):
    text: Annotated[Prose, Field(max_length=8_000)]


class BacklogComment(View):
    task: int
    at: datetime
    kind: str
    """`comment` by a member, `result` or `proposal` by its agent, or `note` by Wavelease."""
    author: str
    text: str


def _markdown_file(path: str) -> str:
    if not path.lower().endswith(".md"):
        raise ValueError("must be a Markdown file, ending in .md")
    if paths.is_pattern(path):
        raise ValueError("must name one file")
    return paths.normalise(path)


class Suggestion(Request):
    """One action. Its kind says which of the other fields it takes."""

    kind: ActionKind
    task: TaskNumber | None = None
    title: Name | None = None
    description: Words | None = None
    priority: Priority | None = None
    status: Progress | None = None
    assignee: Name | None = None
    due_date: date | None = None
    cycle: Name | None = None
    related_task: TaskNumber | None = None
    path: Annotated[Name, AfterValidator(_markdown_file)] | None = None
    repo: Command | None = None
    reason: Words | None = None

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        needs, may_have = _TAKES.get(self.kind) or _to_set(self.kind.removeprefix("set_"))
        given = {name for name, value in self if value is not None} - {"kind", "reason"}
        if lacking := needs - given:
            raise ValueError(f"{self.kind} needs {listed(sorted(lacking))}")
        if extra := given - needs - may_have:
            raise ValueError(f"{self.kind} takes no {listed(sorted(extra))}")
        return self

    def change(self) -> TaskChange:
        """For a kind that sets a field."""
        name = self.kind.removeprefix("set_")
        return TaskChange.model_validate({name: getattr(self, name)})


_CLEARABLE = {"assignee", "due_date", "cycle"}
_TAKES: dict[str, tuple[set[str], set[str]]] = {
    "create_task": ({"title"}, {"description", "priority", *_CLEARABLE}),
    "link_task": ({"task"}, {"related_task"}),
    "draft_spec": ({"title", "path", "description"}, {"repo"}),
}


def _to_set(name: str) -> tuple[set[str], set[str]]:
    return ({"task"}, {name}) if name in _CLEARABLE else ({"task", name}, set())


class Confirmation(StrEnum):
    """Who may execute an action. The loosest first."""

    MEMBER = "member"
    ANOTHER_MEMBER = "another_member"
    """Not the one who staged it, or whose run's agent did."""


class ActionStatus(StrEnum):
    OPEN = "open"
    EXECUTING = "executing"
    EXECUTED = "executed"
    CANCELLED = "cancelled"
    FAILED = "failed"


PENDING = (ActionStatus.OPEN, ActionStatus.EXECUTING)


class StageRequest(Request):
    consult_id: Name
    index: int = Field(ge=0, le=1_000)
    """Among its suggested actions, from 0."""
    confirmation: Confirmation | None = None
    """It may be stricter than the initiative's, and never looser."""


class Action(View):
    action_id: str
    initiative_id: str
    status: ActionStatus
    suggestion: Suggestion
    preview: str
    task: int | None
    source: str
    """The id of its consult, or of the run whose agent proposed it."""
    staged_by: str
    confirmation: Confirmation
    decision_id: str
    outcome: str | None
    created_at: datetime
