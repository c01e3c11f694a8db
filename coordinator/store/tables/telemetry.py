"""What agents log, and the files that they and their tasks leave."""

from datetime import datetime

from pydantic import JsonValue
from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from coordinator.store.columns import Serial
from coordinator.store.tables.base import Row, TenantRow, part_of
from coordinator.store.tables.runs import Attempt
from wavelease.api.telemetry import SessionStart


class LoggedSession(TenantRow):
    """Runs and attempts are sessions too, but have no row here."""

    __tablename__ = "sessions"
    __table_args__ = (Index(None, "tenant", "parent", "started_at"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    parent: Mapped[str | None]
    """A session's id, a run's key or an attempt's id."""
    run_key: Mapped[str | None] = mapped_column(part_of("runs.key"), index=True)
    """Set if it is below a run, however far."""
    attempt_id: Mapped[str | None]
    user: Mapped[str]
    repository: Mapped[str | None]
    start: Mapped[SessionStart]
    implicit: Mapped[bool]
    """It was made only to hold a walkthrough."""
    status: Mapped[str]
    tokens: Mapped[int] = mapped_column(default=0)
    input_tokens: Mapped[int] = mapped_column(default=0)
    output_tokens: Mapped[int] = mapped_column(default=0)
    final_result: Mapped[dict[str, JsonValue]] = mapped_column(default=dict)
    started_at: Mapped[datetime]
    active_at: Mapped[datetime] = mapped_column(index=True)
    ended_at: Mapped[datetime | None]


class InSession(TenantRow):
    """It goes with its logged session, or with its run."""

    __abstract__ = True

    id: Mapped[int] = mapped_column(Serial, primary_key=True, sort_order=-1)
    session: Mapped[str] = mapped_column(index=True)
    """As `LoggedSession.parent`."""
    logged_id: Mapped[str | None] = mapped_column(part_of("sessions.id"), index=True)
    run_key: Mapped[str | None] = mapped_column(part_of("runs.key"), index=True)
    at: Mapped[datetime]


class Record(InSession):
    """An event, iteration, plan step, walkthrough, action or comparison."""

    __tablename__ = "records"
    __table_args__ = ({"sqlite_autoincrement": True},)

    kind: Mapped[str]
    body: Mapped[dict[str, JsonValue]]


class File(InSession):
    __tablename__ = "files"
    __table_args__ = ({"sqlite_autoincrement": True},)

    attempt_id: Mapped[str | None] = mapped_column(part_of("attempts.id"), index=True)
    record_id: Mapped[int | None]
    """The event, walkthrough or action that it illustrates."""
    name: Mapped[str]
    artifact_type: Mapped[str]
    description: Mapped[str]
    details: Mapped[dict[str, JsonValue]]
    digest: Mapped[str | None] = mapped_column(index=True)
    """Null while an agent has asked for it, and its worker has yet to send it."""
    thumbnail: Mapped[str | None] = mapped_column(index=True)
    media_type: Mapped[str | None]
    size: Mapped[int] = mapped_column(default=0)

    attempt: Mapped[Attempt | None] = relationship()


class Blob(Row):
    """Written before the content is, so that content which no file came to use is still found."""

    __tablename__ = "blobs"

    tenant: Mapped[str] = mapped_column(ForeignKey("tenants.name"), primary_key=True)
    digest: Mapped[str] = mapped_column(primary_key=True)
    stored_at: Mapped[datetime]


class CoordinatorState(Row):
    """What a coordinating agent keeps for itself, under a name of its own choosing."""

    __tablename__ = "coordinator_states"

    tenant: Mapped[str] = mapped_column(ForeignKey("tenants.name"), primary_key=True)
    keeper: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    state: Mapped[dict[str, JsonValue]]
    saved_at: Mapped[datetime]
    started_at: Mapped[datetime | None]
    """Null for one that was saved before this was kept."""
