"""Runs, their tasks and attempts, and what those leave behind."""

from datetime import datetime

from sqlalchemy import JSON, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from coordinator.store.columns import Serial
from coordinator.store.tables.base import TenantRow, always, part_of, unique_where
from coordinator.store.tables.initiatives import Initiative
from coordinator.store.values import Given, Halt, LeaseState, Purpose, Wait
from wavelease.api.report import Finding, Outcome, RunStatus, TaskStatus, Verdict
from wavelease.api.spending import ModelUsage, NextCall, Usage
from wavelease.api.wire import Source
from wavelease.base.levels import Level
from wavelease.plan import model as plan
from wavelease.plan.roster import Role


class Scope(TenantRow):
    """The runs whose leases exclude each other. Its row lock orders every change to them."""

    __tablename__ = "scopes"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    version: Mapped[int]
    nonce: Mapped[str]
    """Tells this version from one of the same number whose transaction was rolled back."""


class Spender(TenantRow):
    """Something with a budget. Money is in micro-dollars."""

    __abstract__ = True

    budget_usd: Mapped[int | None] = mapped_column(sort_order=1)
    budget_tokens: Mapped[int | None] = mapped_column(sort_order=1)
    spent_usd: Mapped[int] = mapped_column(default=0, sort_order=1)
    spent_tokens: Mapped[int] = mapped_column(default=0, sort_order=1)
    unpriced_tokens: Mapped[int] = mapped_column(default=0, sort_order=1)
    estimates: Mapped[int] = mapped_column(default=0, sort_order=1)
    """Above 0 if any spend is assumed, as a lost attempt's is until it reports."""
    by_model: Mapped[list[ModelUsage]] = mapped_column(default=list, sort_order=1)
    notional: Mapped[bool] = mapped_column(default=False, sort_order=1)


class Run(Spender):
    __tablename__ = "runs"
    __table_args__ = (
        UniqueConstraint("tenant", "run_id"),
        UniqueConstraint("tenant", "idempotency_key"),
        Index(None, "tenant", "status"),
        Index(None, "tenant", "created_at"),
        *always(
            ended="(ended_at IS NULL) = (status IN ('running', 'paused'))",
            paused="pause_reason IS NULL OR status = 'paused'",
            open="ended_at IS NULL OR NOT (cancelling OR out_of_budget OR awaits_reservation)",
            counts="running >= 0 AND held_usd >= 0 AND held_tokens >= 0",
        ),
    )

    key: Mapped[str] = mapped_column(primary_key=True)
    """Ours, and safe in a ref name. `run_id` is the user's."""
    run_id: Mapped[str]
    scope_id: Mapped[str] = mapped_column(ForeignKey("scopes.id"))
    initiative_key: Mapped[str | None] = mapped_column(ForeignKey("initiatives.key"), index=True)
    level: Mapped[Level]
    """Its own. It is also as high as its initiative is."""
    is_consult: Mapped[bool] = mapped_column(default=False)
    idempotency_key: Mapped[str | None]
    fingerprint: Mapped[str]
    submitted_by: Mapped[str]
    options: Mapped[plan.RunOptions]
    source: Mapped[Source | None]
    repository: Mapped[str | None]
    status: Mapped[RunStatus]
    pause_reason: Mapped[str | None]
    held_as: Mapped[str | None]
    """The reason for a pause that outlasts any decision: by hand, or by an interruption."""
    out_of_budget: Mapped[bool] = mapped_column(default=False)
    """A claim has found its budget spent, so nothing of it is published."""
    asks_for_budget: Mapped[bool] = mapped_column(default=False)
    """It was retried with too little left, so for once it asks, whatever its `on_budget`."""
    running: Mapped[int] = mapped_column(default=0)
    """How many of its attempts have a deadline. The next two are what those have yet to spend."""
    held_usd: Mapped[int] = mapped_column(default=0)
    held_tokens: Mapped[int] = mapped_column(default=0)
    hosted: Mapped[bool] = mapped_column(default=False)
    active_at: Mapped[datetime | None] = mapped_column(index=True)
    """When its driver last changed it. Null unless it is hosted, and open."""
    interrupted: Mapped[bool] = mapped_column(default=False)
    has_models: Mapped[bool] = mapped_column(default=False)
    metered: Mapped[bool | None]
    """Whether its agents report usage. Null until that is known."""
    cancelling: Mapped[bool] = mapped_column(default=False)
    awaits_reservation: Mapped[bool] = mapped_column(default=False)
    discarded: Mapped[bool] = mapped_column(default=False)
    """`gc` has chosen it, and it goes when its refs have."""
    deferred: Mapped[str | None]
    """Why a person has put off what it left undone, so that its initiative can be completed."""
    head: Mapped[str | None]
    tips: Mapped[list[str]] = mapped_column(default=list)
    """Commits that its branch must hold. Between them, they contain all that it has landed."""
    created_at: Mapped[datetime]
    last_claim_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None] = mapped_column(index=True)
    trace: Mapped[str | None]
    """The W3C `traceparent` of its submission, where that was traced."""
    words: Mapped[str] = mapped_column(deferred=True)
    """What a search finds it by. Case is folded here, as the two databases would differ."""

    initiative: Mapped[Initiative | None] = relationship()


class Label(TenantRow):
    """A copy of one of a run's labels, to filter by."""

    __tablename__ = "labels"

    run_key: Mapped[str] = mapped_column(part_of("runs.key"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]


class Task(Spender):
    __tablename__ = "tasks"
    __table_args__ = (
        UniqueConstraint("run_key", "alias"),
        UniqueConstraint("run_key", "position"),
        Index(None, "run_key", "status"),
        Index("ix_tasks_backlog", "status", "tenant", "queue", "published", "run_key", "rank"),
        Index(None, "status", "not_before"),
        Index(None, "status", "choice"),
        Index(None, "bottleneck", "waiting_since"),
        *always(
            wait="(wait IS NOT NULL) = (status IN ('waiting', 'blocked'))",
            attempted="attempts > 0 OR status NOT IN ('running', 'landing')",
            counts="unmet >= 0 AND open_questions >= 0 AND forgiven <= attempts",
        ),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    run_key: Mapped[str] = mapped_column(part_of("runs.key"))
    position: Mapped[int]
    alias: Mapped[str]
    spec: Mapped[plan.Task]
    role: Mapped[Role]
    queue: Mapped[str]
    """Its lane: the plan's queue, with the harness that it needs."""
    harness: Mapped[str | None]
    """That of its latest claim. Null for a command."""
    choice: Mapped[int | None]
    """Which of its harnesses and models it is on: 0 is its own. Null if it has no fallback."""
    next_call: Mapped[NextCall | None]
    """It starts again only when the budget has room for this."""
    pass_notes: Mapped[list[str]] = mapped_column(default=list, deferred=True)
    writes: Mapped[list[str]]
    """What it leases at claim."""
    wave: Mapped[int]
    rank: Mapped[int]
    """Lower is published first."""
    status: Mapped[TaskStatus]
    queued_at: Mapped[datetime | None]
    """Set if it was ready as soon as it was added, of which no event tells."""
    unmet: Mapped[int]
    """How many of its dependencies are not done."""
    wait: Mapped[Wait | None]
    note: Mapped[str | None]
    """Why it has this status, where that cannot be worked out when it is read."""
    not_before: Mapped[datetime | None]
    bottleneck: Mapped[str | None]
    """The ceiling or budget for which it waits, or waited until it was woken."""
    waiting_since: Mapped[datetime | None]
    open_questions: Mapped[int] = mapped_column(default=0)
    has_questions: Mapped[bool] = mapped_column(default=False)
    """Open or not."""
    approved_until: Mapped[datetime | None]
    waived: Mapped[bool] = mapped_column(default=False)
    """It was skipped by a decision, which does not fail the run."""
    recheck_of: Mapped[str | None] = mapped_column(index=True)
    """The checker that this task repeats, after a fix."""
    purpose: Mapped[Purpose | None]
    given: Mapped[Given | None]
    published: Mapped[bool | None] = mapped_column(default=False)
    """Null while its run may not start, which keeps it out of the dispatcher's way."""
    message_id: Mapped[str | None]
    attempts: Mapped[int] = mapped_column(default=0)
    forgiven: Mapped[int] = mapped_column(default=0)
    """How many of its first attempts no longer count toward any cap."""
    max_attempts: Mapped[int]
    result: Mapped[str | None] = mapped_column(deferred=True)
    verdict: Mapped[Verdict | None]
    checked_commit: Mapped[str | None]
    findings: Mapped[list[Finding]] = mapped_column(default=list, deferred=True)
    commit: Mapped[str | None]
    set_aside: Mapped[list[str] | None] = mapped_column(JSON(none_as_null=True))
    """Files that its agent wrote, and that are no part of its change."""
    unchanged_because: Mapped[str | None]
    own_message: Mapped[str | None]
    """What its agent would have its commit say."""
    told: Mapped[int] = mapped_column(default=0)
    """How many messages it has had."""
    continues: Mapped[str | None]
    """The task that began the conversation which this one goes on with."""

    run: Mapped[Run] = relationship()

    @property
    def settles(self) -> list[str]:
        return self.given.settles if self.given else []

    @property
    def earlier_checks(self) -> list[str]:
        """The ids of the failed checks that end as this one does."""
        return [*filter(None, [self.recheck_of]), *self.settles]

    @property
    def by_hand(self) -> str | None:
        return self.given.by_hand if self.given else None


class Dependency(TenantRow):
    __tablename__ = "dependencies"

    task_id: Mapped[str] = mapped_column(part_of("tasks.id"), primary_key=True)
    needs_id: Mapped[str] = mapped_column(part_of("tasks.id"), primary_key=True, index=True)
    soft: Mapped[bool] = mapped_column(default=False)
    """It is met when the other task ends in any way, not only when it is done."""
    met: Mapped[bool] = mapped_column(default=False)


class Attempt(TenantRow):
    __tablename__ = "attempts"
    __table_args__ = (
        UniqueConstraint("task_id", "number"),
        unique_where("uq_attempts_one_live", "outcome IS NULL", "task_id"),
        *always(
            ended="(outcome IS NULL) = (ended_at IS NULL)",
            running="outcome IS NULL OR deadline IS NULL",
        ),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    task_id: Mapped[str] = mapped_column(part_of("tasks.id"))
    number: Mapped[int]
    token_hash: Mapped[str] = mapped_column(unique=True)
    worker: Mapped[str]
    message_id: Mapped[str | None]
    started_at: Mapped[datetime]
    deadline: Mapped[datetime | None] = mapped_column(index=True)
    """Null once its finish is accepted, or it has ended."""
    ceilings: Mapped[list[str]] = mapped_column(default=list)
    """The keys of all that it counts toward: its run, repository, harness and weight."""
    quiet_since: Mapped[datetime | None]
    held_up_since: Mapped[datetime | None]
    """Set while its repository does not answer its worker."""
    stalled: Mapped[bool] = mapped_column(default=False)
    asked: Mapped[bool] = mapped_column(default=False)
    usage: Mapped[Usage | None]
    spent_usd: Mapped[int] = mapped_column(default=0)
    spent_tokens: Mapped[int] = mapped_column(default=0)
    allowed_usd: Mapped[int | None]
    allowed_tokens: Mapped[int | None]
    last_ask: Mapped[int] = mapped_column(default=0)
    estimated: Mapped[bool] = mapped_column(default=False)
    choice: Mapped[int | None]
    releasing: Mapped[list[str]] = mapped_column(default=list)
    log_size: Mapped[int] = mapped_column(default=0)
    raw_size: Mapped[int] = mapped_column(default=0)
    passes_done: Mapped[int] = mapped_column(default=0)
    commit: Mapped[str | None]
    """Its saved work."""
    finished: Mapped[bool] = mapped_column(default=False)
    """That work needs nothing more of an agent, only to be verified and landed."""
    reached_verify: Mapped[bool] = mapped_column(default=False)
    """It would be `finished`, were its `verify` another."""
    hooked_message: Mapped[str | None]
    """Its commit's, as the repository's hooks have left it."""
    told: Mapped[int] = mapped_column(default=0)
    """Its task's, once a message has come during it. A heartbeat reads only this row."""
    halt: Mapped[Halt | None]
    halted_by: Mapped[str | None]
    outcome: Mapped[Outcome | None]
    verdict: Mapped[Verdict | None]
    findings: Mapped[list[Finding]] = mapped_column(default=list, deferred=True)
    conflicted: Mapped[bool] = mapped_column(default=False)
    error: Mapped[str | None]
    ended_at: Mapped[datetime | None] = mapped_column(index=True)

    task: Mapped[Task] = relationship()


class LogChunk(TenantRow):
    __tablename__ = "log_chunks"

    attempt_id: Mapped[str] = mapped_column(part_of("attempts.id"), primary_key=True)
    raw: Mapped[bool] = mapped_column(primary_key=True)
    end: Mapped[int] = mapped_column(primary_key=True)
    """The offset in the log, in characters, at which this chunk ends."""
    text: Mapped[str]


class Subtask(TenantRow):
    __tablename__ = "subtasks"

    id: Mapped[str] = mapped_column(primary_key=True)
    run_key: Mapped[str] = mapped_column(part_of("runs.key"), index=True)
    label: Mapped[str]
    status: Mapped[str]
    agent: Mapped[str | None]
    note: Mapped[str | None]
    created_at: Mapped[datetime]


class Patch(TenantRow):
    """What a task landed, kept so that it can be read without access to the repository."""

    __tablename__ = "patches"

    id: Mapped[int] = mapped_column(Serial, primary_key=True)
    task_id: Mapped[str] = mapped_column(part_of("tasks.id"), unique=True)
    text: Mapped[str]


class Lease(TenantRow):
    """A task's lease or a run's reservation, held or asked for. Redis is rebuilt from these."""

    __tablename__ = "leases"
    __table_args__ = (
        Index(None, "scope_id", "state"),
        *always(owner="owner = coalesce(task_id, run_key)"),
    )

    owner: Mapped[str] = mapped_column(primary_key=True)
    """The task's id, or for a reservation the run's key."""
    scope_id: Mapped[str] = mapped_column(ForeignKey("scopes.id"))
    run_key: Mapped[str] = mapped_column(part_of("runs.key"), index=True)
    task_id: Mapped[str | None] = mapped_column(part_of("tasks.id"), index=True)
    state: Mapped[LeaseState]
    paths: Mapped[list[str]]
    ticket: Mapped[int]
    since: Mapped[datetime]

    run: Mapped[Run] = relationship()
    task: Mapped[Task | None] = relationship()


class Lock(TenantRow):
    """A named lock that a task holds, or has asked for."""

    __tablename__ = "locks"
    __table_args__ = (
        Index(None, "tenant", "name", "since"),
        unique_where("uq_locks_one_holder", "held", "tenant", "name"),
    )

    task_id: Mapped[str] = mapped_column(part_of("tasks.id"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    held: Mapped[bool]
    since: Mapped[datetime]

    task: Mapped[Task] = relationship()
