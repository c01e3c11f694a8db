"""What an agent is told of its task."""

from pydantic import BaseModel

from wavelease.api.report import Finding, Message, Outcome, TaskStatus
from wavelease.plan.roster import Role


class TaskContext(BaseModel):
    task_id: str
    alias: str
    agent: str
    description: str
    goal: str
    charter: dict[str, str]
    """That of its run's initiative, by section."""
    writes: list[str]
    role: Role
    dynamic: bool
    """It leases as it goes."""


class PredecessorOutput(BaseModel):
    task_id: str
    alias: str
    agent: str
    status: TaskStatus
    result: str | None


class CheckedWork(BaseModel):
    """What a model checker is shown of one implementer's task: not what that implementer said."""

    alias: str
    description: str
    commit: str | None
    diff: str
    messages: list[Message] = []
    """What people have asked of it since."""


class PreviousAttempt(BaseModel):
    number: int
    outcome: Outcome | None
    error: str | None
    saved_ref: str | None


class GivenAnswer(BaseModel):
    decision_id: str
    question: str
    answer: str | None
    """The option's key, or else the text. Null if the question was withdrawn."""
    option: str | None
    text: str | None
    rationale: str | None
    answered_by: str | None


class Note(BaseModel):
    """An insight from the knowledge base that bears on a task."""

    insight_id: int
    title: str
    text: str
    file_patterns: list[str]
    commit: str | None
    possibly_stale: bool


class Context(BaseModel):
    """What an agent is told: the content of the file at WAVELEASE_CONTEXT."""

    task: TaskContext
    predecessor_outputs: list[PredecessorOutput]
    previous_attempt: PreviousAttempt | None
    findings: list[Finding]
    answers: list[GivenAnswer]
    checked_work: list[CheckedWork]
    notes: list[Note]
    messages: list[Message] = []
