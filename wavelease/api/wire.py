"""The request bodies of the API, and what agent workers and the coordinator say to each other."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from wavelease.api.context import Context
from wavelease.api.decisions import Prose, Question, Words
from wavelease.api.report import (
    Finding,
    HarnessReport,
    Outcome,
    Output,
    TokenKind,
    Verdict,
)
from wavelease.api.spending import Allowance, Ask, NextCall, Usage
from wavelease.base.levels import Level
from wavelease.plan.briefs import Brief
from wavelease.plan.commits import Draft
from wavelease.plan.fields import Command, Duration, Identifier, LeasePaths, Name, Names
from wavelease.plan.model import MAX_TASKS, ModelApi, Task, Weight
from wavelease.plan.roster import Role

MAX_RESULT = 1_000_000
MAX_LOG = 50_000_000
MAX_FINDINGS = 100
MAX_FINDING = 8_000
MAX_SET_ASIDE = 50
MAX_CONVERSATION = 30_000_000
MAX_MESSAGES = 1_000
MAX_COMMIT_MESSAGE = 20_000
# Raised whenever what workers and the coordinator say to each other changes.
PROTOCOL = 3
PRESENCE_INTERVAL = 3.0
ATTEMPT_TOKEN_PREFIX = "wla_"
# With these, percent-encoded, an MCP client says where its editor works.
REPO_HEADER = "Wavelease-Repo"
SESSION_HEADER = "Wavelease-Session"
WORKSPACE_HEADER = "Wavelease-Workspace"

CommitId = Annotated[str, Field(pattern="^[0-9a-f]{40}$")]
TenantName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,62}$")]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class TokenRequest(Request):
    name: Name
    kind: TokenKind
    tenant: TenantName | None = None
    admin: bool = False
    clearance: Level = Level.UNCLASSIFIED
    expires_in: Duration | None = None


class ClearanceRequest(Request):
    name: Name
    clearance: Level
    tenant: TenantName | None = None


class TenantRequest(Request):
    name: TenantName
    repositories: list[Command] = Field([], max_length=200)
    """URLs of repositories, or of the groups that hold them. With none, only `default` has any."""


class RoleRequest(Request):
    kind: Literal["service", "director"]


class CleanupRequest(Request):
    run_id: Name | None = None
    max_age_seconds: float = Field(1800, ge=0, le=10**9)
    dry_run: bool = False
    repo: Command | None = None


class CloseRequest(Request):
    status: Literal["completed", "cancelled"] = "completed"


class ExtendRequest(Request):
    tasks: list[Task] = Field(min_length=1, max_length=MAX_TASKS)
    after: Names = []
    """Aliases. The first new task starts when they have all ended, even by failing."""
    force: bool = False
    reason: Words | None = None


class AmendRequest(Request):
    """New commands for a delivery. What is left out stays as it is."""

    gate: Command | None = None
    deploy: Command | None = None
    verify: Command | None = None


class DeferRequest(Request):
    reason: Prose


class ApproveRequest(Request):
    decision_ids: Names = Field(min_length=1, max_length=1_000)


class GcRequest(Request):
    older_than: Duration | None = None
    """By default, the retention period."""
    dry_run: bool = False


class PathsRequest(Request):
    action: Literal["acquire", "release"]
    paths: LeasePaths = []
    timeout_seconds: float = Field(30, ge=0, le=600)


class EditsRequest(Request):
    paths: list[Output] = Field(max_length=1_000)


class EditsReply(BaseModel):
    refusal: str | None = None


class SubtaskRequest(Request):
    label: Name
    status: Literal["started", "completed", "failed"] = "started"
    agent: Name | None = None
    note: Words | None = None
    subtask_id: Name | None = None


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


class Predecessor(BaseModel):
    """A worker that had this one's folder, and so is known to be dead."""

    name: Name
    fate: Name


class Presence(BaseModel):
    """An agent worker saying that it is alive, and what it can take."""

    name: Name
    slots: int = Field(ge=0, le=100_000)
    queues: list[Identifier]
    harnesses: list[HarnessReport] = []
    problem: Output | None = None
    protocol: int = 1
    replaces: Predecessor | None = None


class Welcome(BaseModel):
    tenant: str
    protocol: int = 1


class Claim(BaseModel):
    task_id: Name
    claim_id: str = Field(min_length=32, max_length=128, pattern=r"^[\w-]+$")
    """Secret, and fresh for each delivery. Repeating it gets the same attempt again."""
    worker: Name
    message_id: Name | None = None
    harnesses: list[HarnessReport] = []
    lacks: dict[Weight, Name] = {}
    """The weights that its machine has no room for, each with what it has instead."""


class Source(BaseModel):
    """Where a run's code comes from, and where it goes."""

    location: str
    base: str
    branch: str | None
    creates_branch: bool
    """False for a read-only run, which starts from `branch` only if that exists."""
    reset: bool
    working_tree: str | None
    spares_default_branch: bool = False
    """It is to be merged into the default branch, whose name only a worker can find out."""


class Said(BaseModel):
    """A person's message, as a model is given it."""

    message_id: str
    words: str
    """They include its id, by which it can be found in the conversation."""
    urgent: bool


class Inbox(BaseModel):
    told: int = 0
    """How many messages the task has had. Answers to questions count, and are not listed."""
    messages: list[Said] = []


class Committing(BaseModel):
    """What the repository's commit hooks are to be shown."""

    draft: Draft
    own_message: str | None
    """The agent's, from an earlier attempt."""


class PackedConversation(BaseModel):
    """Only workers read it. Empty if there is none."""

    content: str = Field("", max_length=MAX_CONVERSATION, pattern="^[A-Za-z0-9+/=]*$")


class Assignment(BaseModel):
    attempt_id: str
    number: int
    token: str = Field(repr=False)
    run_id: str
    run_key: str
    weight: Weight = Weight.MEDIUM
    role: Role
    source: Source | None
    commit: str | None
    """The commit to start from, in place of the branch's head."""
    merging: str | None
    """A commit to merge with that one first. The task is to resolve their conflicts."""
    landed: list[str]
    """Commits that the branch must hold."""
    pristine: bool
    """Its checkout has nothing that another attempt left, not even a cache."""
    path: list[str]
    copy_files: list[str]
    setup: str | None
    command: str | None
    harness: str | None
    brief: Brief
    project_config: bool = True
    saved_work: str | None
    """The ref of the earlier work from which it goes on."""
    verify_only: bool
    """That work is finished. If it fits the branch, no agent runs."""
    by_hand: bool = False
    """That work is a person's, and no command is to be run in its place."""
    protected: list[str]
    verify: str | None
    artifacts: list[str]
    timeout: float
    env: dict[str, str]
    secrets: list[str]
    heartbeat_interval: float
    stall_limit: float
    allowance: Allowance
    next_call: NextCall | None = None
    model_access: ModelApi | None = None
    unpriced_rate: int
    context: Context
    trace: str | None
    inbox: Inbox = Inbox()
    continues: bool = False
    """It goes on with an earlier task's conversation."""
    author: str | None = None
    hooks: Committing | None = None
    door: str = "agent"
    """Under /mcp/, where its model's tools are."""


class ClaimReply(BaseModel):
    assignment: Assignment | None = None
    reason: str | None = None


class Heartbeat(BaseModel):
    log_offset: int = Field(0, ge=0)
    log: Output = ""
    raw_offset: int = Field(0, ge=0)
    raw: Output = ""
    passes_done: int = Field(0, ge=0, le=1_000)
    saved: CommitId | None = None
    """The latest draft of its work, which is at its ref."""
    checked: dict[Output, bool] = {}
    """For each path in the last reply's `releasing`, whether the agent has left it unchanged."""
    quiet_for: float = Field(0, ge=0, le=10**9)
    """Seconds since the agent printed or reported anything."""
    awaits_its_remote: bool = False
    usage: Usage | None = None
    """Sent when it has grown, or more allowance is wanted."""
    ask: Ask | None = None


class HeartbeatReply(BaseModel):
    stop: str | None = None
    """Why the agent must stop."""
    told: int = 0
    """As in its `Inbox`."""
    asked: bool = False
    releasing: list[str] = []
    allowance: Allowance | None = None


class Work(BaseModel):
    """A change, as one commit on the attempt's start commit, already pushed to its ref."""

    commit: CommitId
    changed: list[Output]


Reported = Literal[
    Outcome.SUCCEEDED, Outcome.FAILED, Outcome.DEFERRED, Outcome.ASKED, Outcome.STOPPED
]


class Trouble(StrEnum):
    """A cause for an attempt's end that calls for something other than a plain retry."""

    CANNOT_START = "cannot_start"
    """The plan's `setup` or `verify`."""
    BRANCH_LACKS_WORK = "branch_lacks_work"
    REFUSED = "refused"
    """By the repository, in a way that only a person can put right."""
    NOT_VERIFIED = "not_verified"
    """The work is finished, and has yet to be verified as it would land."""


class Finish(Heartbeat):
    outcome: Reported
    error: Output | None = None
    result: Output | None = None
    start: CommitId | None = None
    """The commit that it started from."""
    stale_notes: list[Annotated[int, Field(ge=0, le=10**12)]] = Field([], max_length=100)
    """Those whose files differ there from their own commit."""
    verdict: Verdict | None = None
    findings: list[Finding] = Field([], max_length=MAX_FINDINGS + 1)
    question: Question | None = None
    retry_after: float | None = Field(None, ge=0, le=86_400)
    """Set when the agent itself was told to try later: for how long, or 0 if it was not told."""
    work: Work | None = None
    set_aside: list[Output] = Field([], max_length=MAX_SET_ASIDE)
    """Files that the agent wrote, and that are no part of its change."""
    unchanged_because: Output | None = Field(None, max_length=2_000)
    verified_only: bool = False
    """No agent ran, so the result of the attempt before stands."""
    reached_verify: bool = False
    """Its agent had finished, and only `verify` stood between the work and its landing."""
    heard: list[Name] = Field([], max_length=2 * MAX_MESSAGES)
    """The ids of the messages that its conversation holds."""
    own_message: Output | None = Field(None, max_length=MAX_COMMIT_MESSAGE)
    """From the commits that its agent made."""
    hooked_message: Output | None = Field(None, max_length=10 * MAX_COMMIT_MESSAGE)
    """The whole commit message, as the repository's hooks have left it."""
    trouble: Trouble | None = None
    next_call: NextCall | None = None
    terminated: bool = False
    """An operator ended it, so it must not come back by itself."""


class FinishReply(BaseModel):
    outcome: Outcome | None
    """What the coordinator recorded, which may not be what was reported. Null while it lands."""
    error: str | None


class SignInLink(BaseModel):
    path: str
    """After the coordinator's address. It signs one browser in, as the caller."""
    expires_at: datetime
