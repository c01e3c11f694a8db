"""What is kept of a run once it has been removed, for the audit log and for `spend`."""

from datetime import datetime

from sqlalchemy import JSON, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from coordinator.store.tables.base import TenantRow
from wavelease.api.spending import Usage
from wavelease.base.levels import Level


class PastRun(TenantRow):
    __tablename__ = "past_runs"

    key: Mapped[str] = mapped_column(primary_key=True)
    run_id: Mapped[str]
    level: Mapped[Level]
    submitted_by: Mapped[str]
    repository: Mapped[str | None]
    labels: Mapped[dict[str, str]] = mapped_column(JSON)


class PastAttempt(TenantRow):
    __tablename__ = "past_attempts"
    __table_args__ = (Index(None, "tenant", "at"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    run_key: Mapped[str] = mapped_column(ForeignKey("past_runs.key"))
    at: Mapped[datetime]
    alias: Mapped[str]
    agent: Mapped[str | None]
    """Null for a command."""
    outcome: Mapped[str]
    """What became of its task."""
    spent_usd: Mapped[int]
    spent_tokens: Mapped[int]
    usage: Mapped[Usage | None]
