"""Triggers, and each time that one fired or was skipped."""

from datetime import datetime

from sqlalchemy import JSON, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from coordinator.store.tables.base import TenantRow, part_of
from wavelease.api.triggers import TriggerKind


class Trigger(TenantRow):
    """It has one job, which is always set for its next time or look."""

    __tablename__ = "triggers"
    __table_args__ = (UniqueConstraint("tenant", "name"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    kind: Mapped[TriggerKind]
    watches: Mapped[str | None]
    """Its schedule, label or branch."""
    tz: Mapped[str | None]
    secret: Mapped[str | None]
    plan: Mapped[str] = mapped_column(deferred=True)
    """As JSON."""
    repo: Mapped[str | None]
    repository: Mapped[str | None]
    initiative: Mapped[str | None]
    token_hash: Mapped[str]
    created_by: Mapped[str]
    max_runs: Mapped[int]
    daily_usd: Mapped[int]
    counts_from: Mapped[datetime]
    """Failures and ceilings are counted from its creation, or from when it was last resumed."""
    paused_because: Mapped[str | None]
    trouble: Mapped[str | None]
    next_at: Mapped[datetime | None]
    is_removed: Mapped[bool] = mapped_column(default=False)
    """One that watched a forge stays, so that what it has fired for does not fire again."""


class Firing(TenantRow):
    """Its row is the claim: with a `run_id` and no `outcome`, whoever finds it submits that run."""

    __tablename__ = "firings"
    __table_args__ = (UniqueConstraint("trigger_id", "key"), Index(None, "trigger_id", "at"))

    id: Mapped[str] = mapped_column(primary_key=True)
    trigger_id: Mapped[str] = mapped_column(part_of("triggers.id"))
    key: Mapped[str]
    """Of its cause, which fires once."""
    at: Mapped[datetime]
    cause: Mapped[str]
    plan: Mapped[str | None] = mapped_column(deferred=True)
    """As it is to be submitted, until it has been."""
    inputs: Mapped[dict[str, str]] = mapped_column(JSON, default=dict, deferred=True)
    """While it waits: as they were when its cause was first seen."""
    run_id: Mapped[str | None]
    outcome: Mapped[str | None]
    """Once its run has ended, its status. That and its spend are kept, as runs are removed."""
    spent_usd: Mapped[int]
    why: Mapped[str | None]
    budget_usd: Mapped[int]
    issue: Mapped[int | None]
    comment_id: Mapped[int | None]
    said: Mapped[str | None]
    is_followed: Mapped[bool]
    """Its issue's comment may yet have to change."""
