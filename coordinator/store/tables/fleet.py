"""Who calls and who works, and the log of what they did."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from coordinator.store.columns import Serial
from coordinator.store.tables.base import Row, TenantRow, part_of, unique_where
from coordinator.store.values import Wait
from wavelease.api.report import HarnessReport, TokenKind
from wavelease.base.levels import Level


class Token(TenantRow):
    __tablename__ = "tokens"
    __table_args__ = (unique_where("uq_tokens_live_name", "revoked_at IS NULL", "tenant", "name"),)

    hash: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    kind: Mapped[TokenKind]
    admin: Mapped[bool]
    clearance: Mapped[Level]
    created_at: Mapped[datetime]
    expires_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]


class SignIn(TenantRow):
    """A browser's cookie, or a link that is traded for one. It ends with its token."""

    __tablename__ = "sign_ins"

    hash: Mapped[str] = mapped_column(primary_key=True)
    token_hash: Mapped[str] = mapped_column(part_of("tokens.hash"))
    is_link: Mapped[bool]
    expires_at: Mapped[datetime] = mapped_column(index=True)


class Event(TenantRow):
    """The audit log. Each is written in the transaction of the change that it tells of."""

    __tablename__ = "events"
    __table_args__ = (Index(None, "run_key", "id"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(Serial, primary_key=True)
    at: Mapped[datetime]
    run_key: Mapped[str | None] = mapped_column(part_of("runs.key"))
    past_run_key: Mapped[str | None]
    """In place of `run_key`, once that run has been removed."""
    initiative_key: Mapped[str | None] = mapped_column(part_of("initiatives.key"), index=True)
    """Set for what happens to an initiative itself."""
    alias: Mapped[str | None]
    kind: Mapped[str]
    actor: Mapped[str]
    message: Mapped[str]
    wait: Mapped[Wait | None]
    """For a task that has come to wait or is blocked, what for."""


class Worker(Row):
    __tablename__ = "workers"

    tenant: Mapped[str] = mapped_column(ForeignKey("tenants.name"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    slots: Mapped[int]
    queues: Mapped[list[str]]
    harnesses: Mapped[list[HarnessReport]]
    lanes: Mapped[list[str]]
    """Those that it serves, given its queues and harnesses."""
    problem: Mapped[str | None]
    seen_at: Mapped[datetime]


class Tick(Row):
    """One row: when a reconciler last ran."""

    __tablename__ = "ticks"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    at: Mapped[datetime | None]
    since: Mapped[datetime | None]
    """When the coordinators were last back from being down, or too busy to hear heartbeats."""
