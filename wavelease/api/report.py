"""What the coordinator says about runs, tasks, attempts, leases and tokens."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Generic, Literal, TypeVar

from pydantic import AfterValidator, ConfigDict, Field

from wavelease.api.decisions import Decision
from wavelease.api.delivery import DeliveryReport, Step
from wavelease.api.view import View
from wavelease.base.levels import Level
from wavelease.base.text import storable
from wavelease.plan.rigor import Rigor

T = TypeVar("T")
Output = Annotated[str, AfterValidator(storable)]

MANUAL, INTERRUPTED = "manual", "interrupted"
"""The reasons for a pause that `resume` lifts. Any other is the class of a decision."""


class RunStatus(StrEnum):
    RUNNING = "running"
    PAUSED = "paused"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


class TaskStatus(StrEnum):
    PENDING = "pending"
    QUEUED = "queued"
    WAITING = "waiting"
    RUNNING = "running"
    LANDING = "landing"
    BLOCKED = "blocked"
    DONE = "done"
    FAILED = "failed"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"


class Outcome(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    LOST = "lost"
    DEFERRED = "deferred"
    ASKED = "asked"
    STOPPED = "stopped"


class Verdict(StrEnum):
    PASS = "PASS"
    FAIL = "FAIL"
    CONCERN = "CONCERN"


class TokenKind(StrEnum):
    HUMAN = "human"
    SERVICE = "service"
    DIRECTOR = "director"
    WORKER = "worker"


class Page(View, Generic[T]):
    # Pydantic would search the stack for each Page[X]'s source: a third of a server's start.
    model_config = ConfigDict(use_attribute_docstrings=False)

    items: list[T]
    next: str | None = Field(None, description="`after` for the next page. Null on the last one.")


class ModelSpend(View):
    model: str
    usd: float | None
    input_tokens: int
    """Without those that were read from a cache."""
    cached_input_tokens: int
    output_tokens: int


class Spend(View):
    usd: float | None
    """Null when it is unknown."""
    tokens: int
    charged_usd: float
    """What counts against the budget. Tokens that came with no price are charged a high one."""
    estimated: bool
    """Part of `charged_usd` is assumed, such as those tokens or a lost attempt's allowance."""
    notional: bool = False
    """Some of it ran on a subscription, where the dollars are list prices that nobody is billed."""
    budget_usd: float | None
    budget_tokens: int | None
    by_model: list[ModelSpend] = []
    """Without what commands have reported themselves."""


class Finding(View):
    severity: Literal["P0", "P1", "P2"]
    text: Output
    checker: str = ""


class Extensions(View):
    """How the graph has grown."""

    fix_cycles: int
    extensions_used: int
    """Those made by hand."""
    max_extensions: int
    hard_max_extensions: int
    forced_extensions: int
    force_reasons: list[str]


class Extended(Extensions):
    run_id: str
    new_task_ids: list[str]
    soft_cap_reached: bool = False
    """Nothing was added. It can be forced, with a reason."""
    message: str = ""


class AttemptReport(View):
    attempt_id: str
    number: int
    outcome: Outcome | None
    error: str | None
    worker: str
    started_at: datetime
    ended_at: datetime | None
    saved_ref: str | None
    """The git ref that holds this attempt's work, if it did not land."""
    verdict: Verdict | None = None


class Message(View):
    """What a person has said to a task."""

    text: str
    by: str
    delivered: bool


class TaskReport(View):
    task_id: str
    alias: str
    agent: str
    wave: int
    status: TaskStatus
    waiting_on: str | None
    """Why the task is not running, in words."""
    blocked_by: str | None
    """The same in one word, such as `dependency` or `lease`. Null if it is ready to start."""
    decision_id: str | None
    blockers: list[str]
    """Its dependencies that are not done."""
    depends_on: list[str]
    writes: list[str]
    result: str | None
    verdict: Verdict | None
    checked_commit: str | None
    """The commit to which its verdict belongs."""
    findings: list[Finding]
    commit: str | None
    changed: bool | None
    """Whether it has landed anything. Null unless it is an implementer, with a repository."""
    stalled: bool
    harness: str | None
    """Null for a command, and until a worker has chosen one."""
    passes_done: int
    passes_total: int
    spend: Spend
    attempts: list[AttemptReport]
    messages: list[Message] = []


class Subtask(View):
    """Work that an agent has told of. It is shown, and never scheduled."""

    run_id: str
    subtask_id: str
    label: str
    status: Literal["started", "completed", "failed"]
    agent: str | None
    note: str | None
    loose: bool = True


class PassesReport(View):
    task_id: str
    passes_done: int
    passes_total: int
    pass_notes: list[str]


class RunSummary(View):
    """A run without its tasks."""

    run_id: str
    level: Level
    masked: bool
    """It is above the reader's clearance, or a consult that is not theirs to see."""
    goal: str
    status: RunStatus
    pause_reason: str | None
    dispatch: Literal["fleet", "host"]
    rigor: Rigor
    driver_quiet: bool
    """It is hosted, and has stalled."""
    interrupted: bool
    """That has lasted so long that its leases were freed."""
    cancelling: bool
    """A cancel is waiting for attempts to save their work, or to land."""
    settled: bool
    """The run has ended, or nothing can move until a person acts."""
    notifying: bool
    """A notification has yet to be tried for the first time."""
    repo: str | None
    base: str | None
    branch: str | None
    head: str | None
    """The last commit that this run landed."""
    labels: dict[str, str]
    secrets: list[str]
    """The names that the plan asks workers for."""
    initiative: str | None
    deferred: str | None
    """Why what it left undone has been put off."""
    pull_request: str | None
    delivery: DeliveryReport | None
    """Null for a run that only leaves a branch."""
    spend: Spend
    summary: dict[TaskStatus, int]
    submitted_by: str
    created_at: datetime
    ended_at: datetime | None


class Submitted(RunSummary):
    warnings: list[str]


class Caveat(View):
    """Something to know before trusting a run's result."""

    kind: Literal["concern", "overruled", "unchanged", "set_aside", "lost", "unheard"]
    task: str | None
    text: str
    details: list[str]
    """Findings, reasons or files. Empty for a reader who may not see agents' work."""


class Report(RunSummary):
    """Everything about a run."""

    tasks: list[TaskReport]
    caveats: list[Caveat]
    decisions: list[Decision]
    extensions: Extensions
    loose_tasks: list[Subtask]
    steps: list[Step]
    """What its delivery has done to branches, pull requests and production."""


class Closed(RunSummary):
    open_decisions: list[Decision]
    """Those that were unanswered when it was closed."""


class Recovered(RunSummary):
    reset_task_ids: list[str]
    """The tasks that had been claimed, and can be again."""


class CleanedUp(View):
    runs: list[str]
    """The ids of the runs that were archived, or in a dry run would be."""
    dry_run: bool


class Event(View):
    event_id: int
    at: datetime
    kind: str
    actor: str
    task: str | None
    message: str
    masked: bool


class AuditEvent(Event):
    tenant: str
    run_id: str | None


class Log(View):
    """A piece of one attempt's output."""

    attempt: int | None
    """Its number. Null if the task has not started."""
    text: str
    offset: int
    """Where the next piece starts."""
    complete: bool
    """The attempt has ended, and this is its last piece."""
    task_ended: bool
    """No further attempt will follow."""


class Patch(View):
    alias: str
    commit: str
    text: str


class LeaseReport(View):
    scope: str
    run_id: str
    task: str | None
    """Null for a run's reservation."""
    state: Literal["held", "reserved", "waiting"]
    paths: list[str]
    since: datetime


class HarnessReport(View):
    name: Output
    default: bool
    problem: Output | None
    """Why it is not in service."""
    payer: Output | None
    subscription: bool


class WorkerReport(View):
    name: str
    slots: int
    running: int = 0
    queues: list[str]
    harnesses: list[HarnessReport]
    problem: str | None
    """Why it takes no tasks at the moment."""
    seen_at: datetime


class TokenReport(View):
    name: str
    kind: TokenKind
    tenant: str
    admin: bool
    clearance: Level
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None


class TenantReport(View):
    name: str
    repositories: list[str]
    """Its runs may work only on these, or on those below them."""

    @property
    def without_repositories(self) -> str:
        """What it may work on if none are listed."""
        return "any repository" if self.name == "default" else "no remote repository"


class NewToken(TokenReport):
    token: str
    """Shown once; only its hash is stored."""


class Collected(View):
    runs: list[str]
    """The ids of the runs that were removed."""
    kept: list[str]
    """Those that were old enough, but hold unlanded work from within the retention period."""
