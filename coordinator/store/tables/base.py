"""What all tables share, and the tenant that each row belongs to."""

from datetime import datetime
from typing import ClassVar

from pydantic import JsonValue
from sqlalchemy import (
    JSON,
    BigInteger,
    CheckConstraint,
    Double,
    ForeignKey,
    Index,
    MetaData,
    Text,
    text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from coordinator.store.columns import Moment, Stored, StoredList, choice
from coordinator.store.values import (
    BatchState,
    Given,
    Halt,
    JobKind,
    LeaseState,
    Member,
    Purpose,
    Wait,
)
from wavelease.api.actions import ActionStatus, Confirmation, Suggestion, TaskFields
from wavelease.api.decisions import Answer, DecisionStatus, Option, Severity
from wavelease.api.delivery import Action, Check, Method, Review, Stage
from wavelease.api.directing import Limits
from wavelease.api.initiatives import Charter, InitiativeStatus, ReviewRule
from wavelease.api.knowledge import Kind, Standing
from wavelease.api.report import (
    Finding,
    HarnessReport,
    Outcome,
    RunStatus,
    TaskStatus,
    TokenKind,
    Verdict,
)
from wavelease.api.spending import ModelUsage, NextCall, Usage
from wavelease.api.telemetry import SessionStart
from wavelease.api.triggers import TriggerKind
from wavelease.api.wire import Source
from wavelease.base.levels import Level
from wavelease.plan import model as plan
from wavelease.plan.roster import Role

DEFAULT_TENANT = "default"


class Row(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ck": "ck_%(table_name)s_%(constraint_name)s",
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
        **{model: Stored(model) for model in (Source, Usage, Answer, Limits, Given, Charter)},
        **{model: Stored(model) for model in (SessionStart, NextCall)},
        list[ModelUsage]: StoredList(ModelUsage),
        float: Double,
        **{kind: choice(kind) for kind in (Level, Confirmation, ActionStatus)},
        **{model: Stored(model) for model in (Suggestion, TaskFields)},
        list[Option]: StoredList(Option),
        list[Finding]: StoredList(Finding),
        list[HarnessReport]: StoredList(HarnessReport),
        list[Check]: StoredList(Check),
        list[Review]: StoredList(Review),
        list[Member]: StoredList(Member),
        **{kind: choice(kind) for kind in (BatchState, Method, TriggerKind)},
        list[ReviewRule]: StoredList(ReviewRule),
        **{kind: choice(kind) for kind in (RunStatus, TaskStatus, Outcome, Verdict, TokenKind)},
        **{
            kind: choice(kind)
            for kind in (Role, Wait, LeaseState, JobKind, DecisionStatus, Severity)
        },
        **{
            kind: choice(kind)
            for kind in (Purpose, Halt, Stage, Action, InitiativeStatus, Kind, Standing)
        },
    }


def part_of(column: str) -> ForeignKey:
    return ForeignKey(column, ondelete="CASCADE")


def always(**conditions: str) -> list[CheckConstraint]:
    return [CheckConstraint(condition, name=name) for name, condition in conditions.items()]


def unique_where(name: str, condition: str, *columns: str) -> Index:
    where = text(condition)
    return Index(name, *columns, unique=True, sqlite_where=where, postgresql_where=where)


class Tenant(Row):
    """Its row lock, taken after a scope's, orders whatever counts against its limits."""

    __tablename__ = "tenants"

    name: Mapped[str] = mapped_column(primary_key=True)
    limits: Mapped[Limits | None]
    repositories: Mapped[list[str] | None]


class TenantRow(Row):
    __abstract__ = True

    tenant: Mapped[str] = mapped_column(ForeignKey("tenants.name"), sort_order=-1)
