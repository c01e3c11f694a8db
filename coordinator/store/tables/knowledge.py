"""The knowledge base, and who has asked it what."""

from datetime import datetime

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from coordinator.store.columns import Serial
from coordinator.store.tables.base import TenantRow, part_of
from wavelease.api.knowledge import Kind, Standing
from wavelease.base.levels import Level

SEARCH_INDEX = "entries_search"
"""Each database has its own kind, which only the migration describes."""


class Entry(TenantRow):
    __tablename__ = "entries"
    __table_args__ = (
        Index(None, "tenant", "standing", "kind", "repository"),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(Serial, primary_key=True)
    kind: Mapped[Kind]
    standing: Mapped[Standing]
    repository: Mapped[str | None]
    product: Mapped[str | None]
    level: Mapped[Level]
    initiative_key: Mapped[str | None] = mapped_column(index=True)
    """That of the run in which it was learned, with which its level rises."""
    private_to: Mapped[str | None]
    title: Mapped[str]
    body: Mapped[str]
    words: Mapped[str] = mapped_column(deferred=True)
    """What a search finds it by. They are split here, as the two databases would differ."""
    insight_type: Mapped[str | None]
    category: Mapped[str | None]
    evidence: Mapped[str | None]
    confidence: Mapped[float]
    validations: Mapped[int] = mapped_column(default=0)
    file_patterns: Mapped[list[str]]
    error_patterns: Mapped[list[str]]
    commit: Mapped[str | None]
    possibly_stale: Mapped[bool]
    superseded_by: Mapped[int | None]
    part_of: Mapped[int | None] = mapped_column(index=True)
    """A claim's hub, or a dimension's apex, with which it is classified and removed."""
    author: Mapped[str]
    session_id: Mapped[str | None]
    created_at: Mapped[datetime]
    touched_at: Mapped[datetime]
    """When it was last validated, confirmed or superseded."""


class Link(TenantRow):
    """Two entries have one link at most, whichever way it points."""

    __tablename__ = "links"

    lower: Mapped[int] = mapped_column(part_of("entries.id"), primary_key=True)
    higher: Mapped[int] = mapped_column(part_of("entries.id"), primary_key=True, index=True)
    points_up: Mapped[bool]
    """From the lower id to the higher."""
    relation: Mapped[str]
    by_person: Mapped[bool]


class Witness(TenantRow):
    """An attempt that wrote or validated an entry. When it ends, the entry gets its commit."""

    __tablename__ = "witnesses"

    attempt_id: Mapped[str] = mapped_column(part_of("attempts.id"), primary_key=True)
    entry_id: Mapped[int] = mapped_column(part_of("entries.id"), primary_key=True, index=True)


class Read(TenantRow):
    __tablename__ = "reads"
    __table_args__ = (Index(None, "tenant", "at"),)

    id: Mapped[int] = mapped_column(Serial, primary_key=True)
    reader: Mapped[str]
    level: Mapped[Level]
    """That of the run in which it was asked."""
    repository: Mapped[str | None]
    query: Mapped[str]
    found: Mapped[int]
    tokens: Mapped[int]
    at: Mapped[datetime]


class Citation(TenantRow):
    __tablename__ = "citations"

    read_id: Mapped[int] = mapped_column(part_of("reads.id"), primary_key=True)
    entry_id: Mapped[int] = mapped_column(primary_key=True, index=True)
    """No foreign key: a read that cited a private entry stays private when that has gone."""
