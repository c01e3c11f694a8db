"""The tables. A change here needs a migration; a test compares the two."""

from datetime import datetime
from enum import StrEnum
from typing import ClassVar

from pydantic import JsonValue
from sqlalchemy import JSON, BigInteger, ForeignKey, Index, MetaData, Text, UniqueConstraint, text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from coordinator.store.columns import Moment, Serial, Stored, StoredList, choice
from wavelease.decisions import Answer, DecisionStatus, Option, Severity
from wavelease.oversight import Limits
from wavelease.plan import model as plan
from wavelease.plan.roster import Role
from wavelease.report import Finding, Outcome, RunStatus, TaskStatus, TokenKind, Verdict
from wavelease.wire import Source, Usage

DEFAULT_TENANT = "default"


class Wait(StrEnum):
    """Why a task is `waiting`, which ends by itself, or `blocked`, for an answer or a fix."""

    LEASE = "lease"
    BACKOFF = "backoff"
    ROOM = "room"
    """A ceiling is reached, or other attempts hold what is left of a budget."""

    ANSWER = "answer"
    APPROVAL = "approval"
    ATTEMPT_CAP = "attempt_cap"
    PARKED = "parked"
    """At its attempt cap, without pausing the run."""
    BUDGET = "budget"
    FIX = "fix"


class LeaseState(StrEnum):
    HELD = "held"
    IN_LINE = "in_line"
    KEPT_OUT = "kept_out"
    """Another run's reservation bars it, so it has no place in line. It keeps its ticket."""
    ASIDE = "aside"
    """It could not start now anyway, so it has no place in line. It keeps its ticket."""


class JobKind(StrEnum):
    LAND = "land"
    DROP_REFS = "drop_refs"
    REMOVE_RUN = "remove_run"
    REVIEW = "review"
    """Look at a run afresh: raise decisions, append fix cycles, mark stalls."""
    DECISION = "decision"
    """Show a new decision in Flower."""
    OVERDUE = "overdue"
    APPLY = "apply"
    NOTIFY = "notify"


class Row(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[object, object]] = {
        str: Text,
        int: BigInteger,
        datetime: Moment,
        list[str]: JSON,
        plan.RunOptions: Stored(plan.RunOptions),
        plan.Task: Stored(plan.Task),
        dict[str, JsonValue]: JSON,
        **{model: Stored(model) for model in (Source, Usage, Answer, Limits)},
        list[Option]: StoredList(Option),
        list[Finding]: StoredList(Finding),
        **{kind: choice(kind) for kind in (RunStatus, TaskStatus, Outcome, Verdict, TokenKind)},
        **{
            kind: choice(kind)
            for kind in (Role, Wait, LeaseState, JobKind, DecisionStatus, Severity)
        },
    }


def _part_of(column: str) -> ForeignKey:
    return ForeignKey(column, ondelete="CASCADE")


class Tenant(Row):
    """Its row lock, taken after a scope's, orders whatever counts against its limits."""

    __tablename__ = "tenants"

    name: Mapped[str] = mapped_column(primary_key=True)
    limits: Mapped[Limits | None]


class TenantRow(Row):
    __abstract__ = True

    tenant: Mapped[str] = mapped_column(ForeignKey("tenants.name"), sort_order=-1)


class Token(TenantRow):
    __tablename__ = "tokens"
    __table_args__ = (
        Index(
            "uq_tokens_live_name",
            "tenant",
            "name",
            unique=True,
            sqlite_where=text("revoked_at IS NULL"),
            postgresql_where=text("revoked_at IS NULL"),
        ),
    )

    hash: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    kind: Mapped[TokenKind]
    admin: Mapped[bool]
    created_at: Mapped[datetime]
    expires_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]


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
    """How many lost attempts are booked at their allowance."""


class Run(Spender):
    __tablename__ = "runs"
    __table_args__ = (
        UniqueConstraint("tenant", "run_id"),
        UniqueConstraint("tenant", "idempotency_key"),
        Index(None, "tenant", "status"),
        Index(None, "tenant", "created_at"),
    )

    key: Mapped[str] = mapped_column(primary_key=True)
    """Ours, and safe in a ref name. `run_id` is the user's."""
    run_id: Mapped[str]
    scope_id: Mapped[str] = mapped_column(ForeignKey("scopes.id"))
    idempotency_key: Mapped[str | None]
    fingerprint: Mapped[str]
    submitted_by: Mapped[str]
    options: Mapped[plan.RunOptions]
    source: Mapped[Source | None]
    repository: Mapped[str | None]
    status: Mapped[RunStatus]
    pause_reason: Mapped[str | None]
    paused_by_hand: Mapped[bool] = mapped_column(default=False)
    out_of_budget: Mapped[bool] = mapped_column(default=False)
    """A claim has found its budget spent, so nothing of it is published."""
    metered: Mapped[bool | None]
    """Whether its agents report usage. Null until that is known."""
    cancelling: Mapped[bool] = mapped_column(default=False)
    awaits_reservation: Mapped[bool] = mapped_column(default=False)
    discarded: Mapped[bool] = mapped_column(default=False)
    """`gc` has chosen it, and it goes when its refs have."""
    head: Mapped[str | None]
    created_at: Mapped[datetime]
    last_claim_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None]


class Task(Spender):
    __tablename__ = "tasks"
    __table_args__ = (
        UniqueConstraint("run_key", "alias"),
        UniqueConstraint("run_key", "position"),
        Index(None, "run_key", "status"),
        Index("ix_tasks_backlog", "status", "tenant", "queue", "published", "run_key", "rank"),
        Index(None, "status", "not_before"),
        Index(None, "bottleneck", "waiting_since"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    run_key: Mapped[str] = mapped_column(_part_of("runs.key"))
    position: Mapped[int]
    alias: Mapped[str]
    spec: Mapped[plan.Task]
    role: Mapped[Role]
    queue: Mapped[str]
    writes: Mapped[list[str]]
    """What it leases at claim."""
    wave: Mapped[int]
    rank: Mapped[int]
    """Lower is published first."""
    status: Mapped[TaskStatus]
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
    approved_until: Mapped[datetime | None]
    waived: Mapped[bool] = mapped_column(default=False)
    """It was skipped by a decision, which does not fail the run."""
    recheck_of: Mapped[str | None] = mapped_column(index=True)
    """The checker that this task repeats, after a fix."""
    published: Mapped[bool] = mapped_column(default=False)
    message_id: Mapped[str | None]
    attempts: Mapped[int] = mapped_column(default=0)
    forgiven: Mapped[int] = mapped_column(default=0)
    """How many of its first attempts no longer count toward any cap."""
    max_attempts: Mapped[int]
    result: Mapped[str | None] = mapped_column(deferred=True)
    verdict: Mapped[Verdict | None]
    findings: Mapped[list[Finding]] = mapped_column(default=list, deferred=True)
    commit: Mapped[str | None]

    run: Mapped[Run] = relationship()


class Dependency(TenantRow):
    __tablename__ = "dependencies"

    task_id: Mapped[str] = mapped_column(_part_of("tasks.id"), primary_key=True)
    needs_id: Mapped[str] = mapped_column(_part_of("tasks.id"), primary_key=True, index=True)
    soft: Mapped[bool] = mapped_column(default=False)
    """It is met when the other task ends in any way, not only when it is done."""
    met: Mapped[bool] = mapped_column(default=False)


class Attempt(TenantRow):
    __tablename__ = "attempts"
    __table_args__ = (
        UniqueConstraint("task_id", "number"),
        Index(
            "uq_attempts_one_live",
            "task_id",
            unique=True,
            sqlite_where=text("outcome IS NULL"),
            postgresql_where=text("outcome IS NULL"),
        ),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    task_id: Mapped[str] = mapped_column(_part_of("tasks.id"))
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
    stalled: Mapped[bool] = mapped_column(default=False)
    asked: Mapped[bool] = mapped_column(default=False)
    usage: Mapped[Usage | None]
    spent_usd: Mapped[int] = mapped_column(default=0)
    spent_tokens: Mapped[int] = mapped_column(default=0)
    allowed_usd: Mapped[int | None]
    allowed_tokens: Mapped[int | None]
    estimated: Mapped[bool] = mapped_column(default=False)
    releasing: Mapped[list[str]] = mapped_column(default=list)
    log_size: Mapped[int] = mapped_column(default=0)
    commit: Mapped[str | None]
    """Its saved work."""
    outcome: Mapped[Outcome | None]
    conflicted: Mapped[bool] = mapped_column(default=False)
    error: Mapped[str | None]
    ended_at: Mapped[datetime | None]

    task: Mapped[Task] = relationship()


class LogChunk(TenantRow):
    __tablename__ = "log_chunks"

    attempt_id: Mapped[str] = mapped_column(_part_of("attempts.id"), primary_key=True)
    end: Mapped[int] = mapped_column(primary_key=True)
    """The offset in the log, in characters, at which this chunk ends."""
    text: Mapped[str]


class Patch(TenantRow):
    """What a task landed, kept so that it can be read without access to the repository."""

    __tablename__ = "patches"

    id: Mapped[int] = mapped_column(Serial, primary_key=True)
    task_id: Mapped[str] = mapped_column(_part_of("tasks.id"), unique=True)
    text: Mapped[str]


class Lease(TenantRow):
    """A task's lease or a run's reservation, held or asked for. Redis is rebuilt from these."""

    __tablename__ = "leases"
    __table_args__ = (Index(None, "scope_id", "state"),)

    owner: Mapped[str] = mapped_column(primary_key=True)
    """The task's id, or for a reservation the run's key."""
    scope_id: Mapped[str] = mapped_column(ForeignKey("scopes.id"))
    run_key: Mapped[str] = mapped_column(_part_of("runs.key"), index=True)
    task_id: Mapped[str | None] = mapped_column(_part_of("tasks.id"), index=True)
    state: Mapped[LeaseState]
    paths: Mapped[list[str]]
    ticket: Mapped[int]
    since: Mapped[datetime]

    run: Mapped[Run] = relationship()
    task: Mapped[Task | None] = relationship()


class Job(TenantRow):
    """Work for the policy worker. It is deleted in the transaction that records its effect."""

    __tablename__ = "jobs"

    id: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[JobKind]
    subject: Mapped[str] = mapped_column(index=True)
    run_key: Mapped[str | None] = mapped_column(index=True)
    label: Mapped[str]
    payload: Mapped[str | None]
    due_at: Mapped[datetime] = mapped_column(index=True)
    """When to publish it. A worker that has it keeps pushing this back."""
    message_id: Mapped[str | None]
    """Set while its message is in the queue."""
    tries: Mapped[int] = mapped_column(default=0)
    postponed: Mapped[bool] = mapped_column(default=False)
    """It has been tried, and could not be done."""


class Decision(TenantRow):
    __tablename__ = "decisions"
    __table_args__ = (Index(None, "tenant", "status"), Index(None, "run_key", "applied"))

    id: Mapped[str] = mapped_column(primary_key=True)
    scope_id: Mapped[str] = mapped_column(ForeignKey("scopes.id"))
    run_key: Mapped[str | None] = mapped_column(_part_of("runs.key"))
    task_id: Mapped[str | None] = mapped_column(_part_of("tasks.id"), index=True)
    kind: Mapped[str]
    """Its class."""
    status: Mapped[DecisionStatus]
    question: Mapped[str]
    options: Mapped[list[Option]]
    context: Mapped[dict[str, JsonValue]]
    evidence: Mapped[dict[str, JsonValue]]
    """More context, from agents' output, which a director may not read."""
    severity: Mapped[Severity]
    answerers: Mapped[list[str]]
    dedupe_key: Mapped[str | None] = mapped_column(index=True)
    pauses: Mapped[bool]
    raised_by: Mapped[str]
    created_at: Mapped[datetime]
    due_at: Mapped[datetime | None]
    acknowledged_by: Mapped[str | None]
    answer: Mapped[Answer | None]
    closed_by: Mapped[str | None]
    closed_at: Mapped[datetime | None]
    applied: Mapped[bool] = mapped_column(default=False)

    run: Mapped[Run | None] = relationship()
    task: Mapped[Task | None] = relationship()


class Extension(TenantRow):
    """One growth of a run's graph."""

    __tablename__ = "extensions"

    id: Mapped[int] = mapped_column(Serial, primary_key=True)
    run_key: Mapped[str] = mapped_column(_part_of("runs.key"), index=True)
    work: Mapped[str | None]
    """For a fix cycle, the checked work that it repairs. Null for an extension by hand."""
    forced_because: Mapped[str | None]


class Month(Row):
    """A tenant's spend in one calendar month of UTC. It outlives the runs."""

    __tablename__ = "months"

    tenant: Mapped[str] = mapped_column(ForeignKey("tenants.name"), primary_key=True)
    month: Mapped[str] = mapped_column(primary_key=True)
    spent_usd: Mapped[int]
    extended_usd: Mapped[int]


class CoolDown(Row):
    __tablename__ = "cool_downs"

    tenant: Mapped[str] = mapped_column(ForeignKey("tenants.name"), primary_key=True)
    provider: Mapped[str] = mapped_column(primary_key=True)
    until: Mapped[datetime]


class Target(Row):
    """Somewhere that notifications can go."""

    __tablename__ = "targets"

    tenant: Mapped[str] = mapped_column(ForeignKey("tenants.name"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    url: Mapped[str]
    secret: Mapped[str | None]
    """Signs a webhook. Null for an Apprise target."""
    always: Mapped[bool]


class Event(TenantRow):
    """The audit log. Each is written in the transaction of the change that it tells of."""

    __tablename__ = "events"
    __table_args__ = (Index(None, "run_key", "id"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(Serial, primary_key=True)
    at: Mapped[datetime]
    run_key: Mapped[str | None] = mapped_column(_part_of("runs.key"))
    alias: Mapped[str | None]
    kind: Mapped[str]
    actor: Mapped[str]
    message: Mapped[str]


class Worker(Row):
    __tablename__ = "workers"

    tenant: Mapped[str] = mapped_column(ForeignKey("tenants.name"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    slots: Mapped[int]
    queues: Mapped[list[str]]
    problem: Mapped[str | None]
    seen_at: Mapped[datetime]


class Tick(Row):
    """One row: when a reconciler last ran."""

    __tablename__ = "ticks"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    at: Mapped[datetime | None]
