"""Changes as people read them on the board, and what each reader has noted."""

from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from coordinator.store.columns import Serial, StoredList
from coordinator.store.tables.base import TenantRow, part_of


class Commit(BaseModel):
    id: str
    subject: str
    committer: str
    task: str | None = None
    """Of this run."""
    is_update: bool = False
    """It has written none of the diff, as a clean merge has not."""


class Diff(TenantRow):
    """The policy worker reads it from git when it is first asked for."""

    __tablename__ = "diffs"
    __table_args__ = (UniqueConstraint("run_key", "commit", "since"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    run_key: Mapped[str] = mapped_column(part_of("runs.key"))
    commit: Mapped[str]
    since: Mapped[str]
    """An earlier commit, `base` or `parent`."""
    asked_at: Mapped[datetime]
    before: Mapped[str | None]
    """What it was compared with. Null until it has been read."""
    tip: Mapped[str | None]
    """Where the run's branch stood at the latest look."""
    trouble: Mapped[str | None]
    commits: Mapped[list[Commit]] = mapped_column(StoredList(Commit), default=list)
    """The newest first."""

    @property
    def version(self) -> str:
        return f"{self.id}.{(self.before or '')[:12]}"


class DiffFile(TenantRow):
    __tablename__ = "diff_files"

    diff_id: Mapped[str] = mapped_column(part_of("diffs.id"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    path: Mapped[str]
    how: Mapped[str]
    """What happened to it beyond its lines, in words."""
    content: Mapped[str]
    """Its object id before; then, after a space, its mode and object id."""
    added: Mapped[int]
    removed: Mapped[int]
    commits: Mapped[list[str]]
    """Those that changed it, the newest first."""
    hunks: Mapped[str] = mapped_column(deferred=True)
    is_cut: Mapped[bool]


class LineComment(TenantRow):
    __tablename__ = "line_comments"

    id: Mapped[int] = mapped_column(Serial, primary_key=True)
    run_key: Mapped[str] = mapped_column(part_of("runs.key"), index=True)
    actor: Mapped[str]
    commit: Mapped[str]
    path: Mapped[str | None]
    """Null for a remark on the whole change."""
    content: Mapped[str | None]
    """The file's, when it was written."""
    line: Mapped[int | None]
    """Below 0 for a removed line, and null for the whole file."""
    quoted: Mapped[str]
    text: Mapped[str]
    author: Mapped[str]
    """The task that it is for. Once it is sent, the one that has it."""
    is_sent: Mapped[bool]


class Viewed(TenantRow):
    __tablename__ = "viewed"

    run_key: Mapped[str] = mapped_column(part_of("runs.key"), primary_key=True)
    actor: Mapped[str] = mapped_column(primary_key=True)
    file: Mapped[str] = mapped_column(primary_key=True)
    """A digest of its path and content, so that a change takes the mark away."""
