"""Sources, the claims that are taken from them, and the spines that those are sorted on."""

from datetime import datetime

from sqlalchemy import JSON, ForeignKey, LargeBinary, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from coordinator.store.columns import Serial, Stored
from coordinator.store.tables.base import TenantRow, part_of
from coordinator.store.tables.knowledge import Entry
from wavelease.api.extraction import About, Derivation


class Document(TenantRow):
    __tablename__ = "documents"
    __table_args__ = (UniqueConstraint("tenant", "digest"),)

    id: Mapped[int] = mapped_column(Serial, primary_key=True)
    digest: Mapped[str]
    characters: Mapped[int]
    pages: Mapped[int | None]
    pages_without_text: Mapped[int]
    bookmarks: Mapped[list[tuple[int, str, int]]] = mapped_column(JSON, deferred=True)
    """Each with its depth, its title and where it starts."""
    stored_at: Mapped[datetime]


class Piece(TenantRow):
    """A stretch of a document's text, within one page."""

    __tablename__ = "pieces"

    document_id: Mapped[int] = mapped_column(part_of("documents.id"), primary_key=True)
    start: Mapped[int] = mapped_column(primary_key=True)
    page: Mapped[int | None]
    text: Mapped[str]


class Source(TenantRow):
    __tablename__ = "sources"
    __table_args__ = (UniqueConstraint("tenant", "name"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(Serial, primary_key=True)
    name: Mapped[str]
    document_id: Mapped[int] = mapped_column(ForeignKey("documents.id"), index=True)
    hub_id: Mapped[int] = mapped_column(part_of("entries.id"), index=True)
    is_data: Mapped[bool]
    about: Mapped[About] = mapped_column(Stored(About))

    document: Mapped[Document] = relationship()
    hub: Mapped[Entry] = relationship()


class Membership(TenantRow):
    __tablename__ = "memberships"

    project: Mapped[str] = mapped_column(primary_key=True)
    source_id: Mapped[int] = mapped_column(part_of("sources.id"), primary_key=True, index=True)


class Extraction(TenantRow):
    """It outlives its run."""

    __tablename__ = "extractions"

    run_key: Mapped[str] = mapped_column(primary_key=True)
    project: Mapped[str]
    schema: Mapped[str]
    spines: Mapped[list[int]] = mapped_column(JSON)
    """The apexes of those that it fills."""
    created_at: Mapped[datetime]


class Slice(TenantRow):
    __tablename__ = "slices"

    run_key: Mapped[str] = mapped_column(part_of("extractions.run_key"), primary_key=True)
    stem: Mapped[str] = mapped_column(primary_key=True)
    """Of its tasks' aliases."""
    source_id: Mapped[int] = mapped_column(part_of("sources.id"), index=True)
    start: Mapped[int]
    stop: Mapped[int]
    is_done: Mapped[bool]

    extraction: Mapped[Extraction] = relationship()


class Claim(TenantRow):
    __tablename__ = "claims"

    entry_id: Mapped[int] = mapped_column(part_of("entries.id"), primary_key=True)
    source_id: Mapped[int] = mapped_column(part_of("sources.id"), index=True)
    schema: Mapped[str]
    start: Mapped[int]
    stop: Mapped[int]
    page: Mapped[int | None]
    derivation: Mapped[Derivation | None] = mapped_column(Stored(Derivation))
    tags: Mapped[list[str]]
    writer: Mapped[str]
    """The run and the slice for which it was stored, if that is known."""
    vector: Mapped[bytes | None] = mapped_column(LargeBinary, deferred=True)
    embedded_by: Mapped[str | None]

    entry: Mapped[Entry] = relationship(lazy="joined", innerjoin=True)
    source: Mapped[Source] = relationship()


class Spine(TenantRow):
    __tablename__ = "spines"
    __table_args__ = (UniqueConstraint("tenant", "project", "label"),)

    apex_id: Mapped[int] = mapped_column(part_of("entries.id"), primary_key=True)
    project: Mapped[str]
    label: Mapped[str]
    parent: Mapped[str | None]
    """A label."""
    nodes: Mapped[list[tuple[str, int]]] = mapped_column(JSON)
    """Each dimension's tag and entry."""
