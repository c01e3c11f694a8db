"""What the policy worker acts on."""

from datetime import datetime

from pydantic import JsonValue
from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from coordinator.store.columns import Serial
from coordinator.store.tables.base import Row, TenantRow, always, part_of
from coordinator.store.tables.initiatives import Initiative
from coordinator.store.tables.runs import Run, Task
from coordinator.store.values import JobKind
from wavelease.api.decisions import Answer, DecisionStatus, Option, Severity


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
    trouble: Mapped[str | None]
    """What holds it up."""
    troubled_since: Mapped[datetime | None] = mapped_column(index=True)


class Decision(TenantRow):
    __tablename__ = "decisions"
    __table_args__ = (
        Index(None, "tenant", "status"),
        Index(None, "run_key", "applied"),
        *always(
            closed="(closed_at IS NULL) = (status IN ('open', 'acknowledged'))",
            applied="closed_at IS NOT NULL OR (answer IS NULL AND NOT applied)",
            task="task_id IS NULL OR run_key IS NOT NULL",
        ),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    scope_id: Mapped[str] = mapped_column(ForeignKey("scopes.id"))
    run_key: Mapped[str | None] = mapped_column(part_of("runs.key"))
    task_id: Mapped[str | None] = mapped_column(part_of("tasks.id"), index=True)
    initiative_key: Mapped[str | None] = mapped_column(part_of("initiatives.key"), index=True)
    """Its own, or its run's."""
    class_: Mapped[str] = mapped_column("class")
    """What callers see. Several kinds share `approval`, and all custom classes are questions."""
    kind: Mapped[str]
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
    void_because: Mapped[str | None]
    """Why it was taken back, before or after its answer."""
    applied: Mapped[bool] = mapped_column(default=False)

    run: Mapped[Run | None] = relationship()
    task: Mapped[Task | None] = relationship()
    initiative: Mapped[Initiative | None] = relationship()


class Extension(TenantRow):
    """One growth of a run's graph."""

    __tablename__ = "extensions"

    id: Mapped[int] = mapped_column(Serial, primary_key=True)
    run_key: Mapped[str] = mapped_column(part_of("runs.key"), index=True)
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
