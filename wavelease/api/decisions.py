"""Decisions: everything that waits for a person, as callers raise, read and answer it."""

import json
import shlex
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue

from wavelease.base.money import Amount
from wavelease.plan.fields import Duration, Name, Text

MAX_OPTIONS = 8
_MAX_CONTEXT = 100_000

Answerer = Literal["service", "director", "human"]
Words = Annotated[Text, Field(max_length=20_000)]


class DecisionClass(StrEnum):
    """The built-in classes. Settings can add more."""

    RUN_BUDGET = "run-budget"
    ATTEMPT_CAP = "attempt-cap"
    EXTENSION_CAP = "extension-cap"
    BRANCH = "branch"
    REMOTE = "remote"
    DELIVERY = "delivery"
    TRIGGER = "trigger"
    RESTORED = "restored"
    QUESTION = "question"
    DEVIATION = "deviation"
    APPROVAL = "approval"


class DecisionStatus(StrEnum):
    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"
    ANSWERED = "answered"
    WITHDRAWN = "withdrawn"


UNANSWERED = (DecisionStatus.OPEN, DecisionStatus.ACKNOWLEDGED)


class Severity(StrEnum):
    LOW = "low"
    NORMAL = "normal"
    HIGH = "high"


class Option(BaseModel, coerce_numbers_to_str=True):
    key: Name
    label: Words


def _option(value: object) -> object:
    return {"key": value, "label": value} if isinstance(value, str | int | float) else value


def _distinct(options: list[Option]) -> list[Option]:
    if len({option.key for option in options}) < len(options):
        raise ValueError("two options have the same key")
    return options


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text.strip()


def _small(context: dict[str, JsonValue]) -> dict[str, JsonValue]:
    text = json.dumps(context, allow_nan=False, ensure_ascii=False)
    if len(text.encode()) > _MAX_CONTEXT:
        raise ValueError(f"is over {_MAX_CONTEXT:,} bytes")
    return context


Prose = Annotated[Words, AfterValidator(_not_blank)]
Options = Annotated[
    list[Annotated[Option, BeforeValidator(_option)]],
    Field(max_length=MAX_OPTIONS),
    AfterValidator(_distinct),
]


class _Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, validate_by_name=True, serialize_by_alias=True
    )


class ClassRules(_Strict):
    """What all decisions of one class have in common."""

    answerers: list[Answerer] = Field(["director", "human"], min_length=1)
    severity: Severity = Severity.NORMAL
    due_in: Duration | None = None
    options: Options = []
    """If there are none, the asker gives them."""


class Question(_Strict):
    """What an agent asks."""

    question: Prose
    options: Options = []
    class_: Name = Field(DecisionClass.QUESTION.value, alias="class")
    severity: Severity | None = None
    context: Annotated[dict[str, JsonValue], AfterValidator(_small)] = {}


class DecisionRequest(Question):
    run_id: Name | None = None
    task: Name | None = None
    """An alias. That task does not start until the decision is closed."""
    answerers: list[Answerer] | None = Field(None, min_length=1)
    """Fewer than the class allows."""
    due_in: Duration | None = None
    dedupe_key: Name | None = None
    """While a decision with this key is unanswered, raising it again returns that one."""


class AnswerRequest(_Strict):
    option: Words | None = None
    text: Words | None = None
    amount: Amount | None = None
    rationale: Words | None = None


class Answer(BaseModel):
    option: str | None = None
    text: str | None = None
    amount: float | None = None
    rationale: str | None = None


class Decision(BaseModel):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    decision_id: str
    class_: str = Field(alias="class")
    status: DecisionStatus
    question: str
    options: list[Option]
    context: dict[str, JsonValue]
    severity: Severity
    effective_severity: Severity
    overdue: bool
    answerers: list[str]
    initiative: str | None
    run_id: str | None
    task: str | None
    raised_by: str
    created_at: datetime
    due_at: datetime | None
    acknowledged_by: str | None
    answer: Answer | None
    closed_by: str | None
    closed_at: datetime | None
    void_because: str | None = None
    """Why Wavelease has taken it back, before or after its answer."""
    applied: bool
    """It is closed, and that has taken effect."""
    masked: bool = False

    @property
    def command(self) -> str:
        """How to answer it. Pasted unedited, it picks no option and runs nothing an agent wrote."""
        keys = ",".join(shlex.quote(option.key) for option in self.options)
        keys = f"{{{keys}}}" if keys else "--text TEXT"
        amount = " [--amount N]" if self.class_ == DecisionClass.RUN_BUDGET else ""
        return f"wavelease answer {self.decision_id} {keys}{amount}"


class ListedDecision(Decision):
    blocks: int
    """How many tasks cannot start until it is answered."""
