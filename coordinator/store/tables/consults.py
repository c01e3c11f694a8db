"""An initiative's consults, its backlog, and the actions that wait to change that."""

from datetime import datetime

from pydantic import JsonValue
from sqlalchemy import Index, Text, UniqueConstraint, cast, select
from sqlalchemy.orm import Mapped, column_property, mapped_column, relationship

from coordinator.store.columns import Serial
from coordinator.store.tables.base import TenantRow, part_of, unique_where
from coordinator.store.tables.initiatives import Initiative
from coordinator.store.tables.runs import Run, Task
from wavelease.api.actions import ALIAS_PREFIX, ActionStatus, Confirmation, Suggestion, TaskFields
from wavelease.api.report import TaskStatus


class Consult(TenantRow):
    """Its answer, tokens and cost are its run's."""

    __tablename__ = "consults"
    __table_args__ = (Index(None, "initiative_key", "at"),)

    run_key: Mapped[str] = mapped_column(part_of("runs.key"), primary_key=True)
    initiative_key: Mapped[str] = mapped_column(part_of("initiatives.key"))
    asker: Mapped[str]
    question: Mapped[str]
    sources: Mapped[dict[str, JsonValue]]
    """The title of each thing that it was given and so may cite, by its reference."""
    at: Mapped[datetime]

    run: Mapped[Run] = relationship()


class BacklogTask(TenantRow):
    __tablename__ = "backlog_tasks"

    initiative_key: Mapped[str] = mapped_column(part_of("initiatives.key"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    fields: Mapped[TaskFields]
    links: Mapped[list[str]]
    run_id: Mapped[str | None] = mapped_column()
    """The latest run that has taken it up."""
    created_at: Mapped[datetime]

    in_its_run: Mapped[TaskStatus | None] = column_property(
        select(Task.status)
        .where(Run.initiative_key == initiative_key, Run.run_id == run_id, Task.run_key == Run.key)
        .where(Task.alias == ALIAS_PREFIX + cast(number, Text))
        .correlate_except(Run, Task)
        .scalar_subquery()
    )
    """Its task's status there. Not stored, so that a retry takes a cancelled one up again."""


class BacklogComment(TenantRow):
    __tablename__ = "backlog_comments"
    __table_args__ = (Index(None, "initiative_key", "number"),)

    id: Mapped[int] = mapped_column(Serial, primary_key=True)
    initiative_key: Mapped[str] = mapped_column(part_of("initiatives.key"))
    number: Mapped[int]
    at: Mapped[datetime]
    kind: Mapped[str]
    author: Mapped[str]
    text: Mapped[str]


class StagedAction(TenantRow):
    __tablename__ = "staged_actions"
    __table_args__ = (
        Index(None, "initiative_key", "status"),
        UniqueConstraint("decision_id"),
        unique_where(
            "uq_staged_actions_once",
            "status IN ('open', 'executing', 'executed')",
            "initiative_key",
            "source",
            "position",
        ),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    initiative_key: Mapped[str] = mapped_column(part_of("initiatives.key"))
    decision_id: Mapped[str] = mapped_column(part_of("decisions.id"))
    source: Mapped[str]
    """The id of the consult, or of the run whose agent proposed it."""
    position: Mapped[int | None]
    """Among a consult's suggestions."""
    suggestion: Mapped[Suggestion]
    task: Mapped[int | None]
    before: Mapped[TaskFields | None]
    """What its preview showed the task to have."""
    preview: Mapped[str]
    confirmation: Mapped[Confirmation]
    staged_by: Mapped[str]
    """A member; or for an agent, whoever submitted its run."""
    status: Mapped[ActionStatus]
    outcome: Mapped[str | None]
    at: Mapped[datetime]

    initiative: Mapped[Initiative] = relationship()
