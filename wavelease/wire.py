"""The request bodies of the API, and what agent workers and the coordinator say to each other."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from wavelease.plan.fields import QUEUE_NAME, Duration, LeasePaths, Name
from wavelease.plan.roster import Role
from wavelease.report import Outcome, TaskStatus, TokenKind, Verdict
from wavelease.text import storable

MAX_RESULT = 1_000_000
MAX_LOG = 50_000_000
PRESENCE_INTERVAL = 3.0

Output = Annotated[str, AfterValidator(storable)]
CommitId = Annotated[str, Field(pattern="^[0-9a-f]{40}$")]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class TokenRequest(Request):
    name: Name
    kind: TokenKind
    tenant: str | None = Field(None, pattern=r"^[a-z0-9][a-z0-9_-]{0,62}$")
    admin: bool = False
    expires_in: Duration | None = None


class RetryRequest(Request):
    alias: Name | None = None


class GcRequest(Request):
    older_than: Duration = "30d"
    dry_run: bool = False


class PathsRequest(Request):
    action: Literal["acquire", "release"]
    paths: LeasePaths = []
    timeout_seconds: float = Field(30, ge=0, le=600)


class HeldBy(BaseModel):
    task_id: str | None
    run_id: str
    agent: str | None
    held_path: str
    requested_path: str
    reserved: bool


class PathsReply(BaseModel):
    granted: bool
    paths: list[str]
    """All that the attempt holds now."""
    blocked: bool = False
    held_by: HeldBy | None = None


class Presence(BaseModel):
    """An agent worker saying that it is alive, and what it can take."""

    name: Name
    slots: int = Field(ge=0, le=100_000)
    queues: list[Annotated[str, Field(pattern=QUEUE_NAME)]]
    problem: Output | None = None


class Welcome(BaseModel):
    tenant: str


class Claim(BaseModel):
    task_id: Name
    claim_id: str = Field(min_length=32, max_length=128, pattern=r"^[\w-]+$")
    """Secret, and fresh for each delivery. Repeating it gets the same attempt again."""
    worker: Name
    message_id: Name | None = None


class Source(BaseModel):
    """Where a run's code comes from, and where it goes."""

    location: str
    base: str
    branch: str | None
    creates_branch: bool
    """False for a read-only run, which starts from `branch` only if that exists."""
    reset: bool
    working_tree: str | None


class TaskContext(BaseModel):
    task_id: str
    alias: str
    agent: str
    description: str
    goal: str
    writes: list[str]


class PredecessorOutput(BaseModel):
    task_id: str
    alias: str
    agent: str
    status: TaskStatus
    result: str | None


class PreviousAttempt(BaseModel):
    number: int
    outcome: Outcome | None
    error: str | None
    saved_ref: str | None


class Context(BaseModel):
    """What an agent is told: the content of the file at WAVELEASE_CONTEXT."""

    task: TaskContext
    predecessor_outputs: list[PredecessorOutput]
    previous_attempt: PreviousAttempt | None
    findings: list[dict[str, str]] = []
    answers: list[dict[str, str]] = []


class Assignment(BaseModel):
    attempt_id: str
    number: int
    token: str = Field(repr=False)
    run_id: str
    run_key: str
    role: Role
    source: Source | None
    copy_files: list[str]
    setup: str | None
    command: str
    verify: str | None
    timeout: float
    env: dict[str, str]
    secrets: list[str]
    heartbeat_interval: float
    context: Context


class ClaimReply(BaseModel):
    assignment: Assignment | None = None
    reason: str | None = None


class Heartbeat(BaseModel):
    log_offset: int = Field(0, ge=0)
    log: Output = ""
    checked: dict[Output, bool] = {}
    """For each path in the last reply's `releasing`, whether the agent has left it unchanged."""


class HeartbeatReply(BaseModel):
    stop: str | None = None
    """Why the agent must stop."""
    releasing: list[str] = []


class Work(BaseModel):
    """A change, as one commit on the attempt's start commit, already pushed to its ref."""

    commit: CommitId
    changed: list[Output]


class Finish(Heartbeat):
    outcome: Literal[Outcome.SUCCEEDED, Outcome.FAILED, Outcome.DEFERRED, Outcome.STOPPED]
    error: Output | None = None
    result: Output | None = None
    verdict: Verdict | None = None
    work: Work | None = None
    terminated: bool = False
    """An operator ended it, so it must not come back by itself."""


class FinishReply(BaseModel):
    outcome: Outcome | None
    """What the coordinator recorded, which may not be what was reported. Null while it lands."""
    error: str | None
