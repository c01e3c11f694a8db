"""Column types that behave the same on SQLite and PostgreSQL."""

import secrets
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Generic, TypeVar

from pydantic import BaseModel
from sqlalchemy import JSON, BigInteger, DateTime, Dialect, Enum, Integer, Text, TypeDecorator

M = TypeVar("M", bound=BaseModel)

# SQLite counts up only in a column that is declared exactly INTEGER.
Serial = BigInteger().with_variant(Integer, "sqlite")

_SCOPE_MARK = 6


def new_id(prefix: str, size: int = 10) -> str:
    return f"{prefix}_{secrets.token_hex(size)}"


def new_id_in(scope_id: str, prefix: str) -> str:
    """It begins as its scope's does, so that requests can be sorted by scope with no look-up."""
    return f"{id_prefix(scope_id, prefix)}{secrets.token_hex(8)}"


def id_prefix(scope_id: str, prefix: str) -> str:
    return f"{prefix}_{scope_id[:_SCOPE_MARK]}"


def scope_mark(id_: str) -> str:
    """Seldom the same for two scopes."""
    return id_.partition("_")[2][:_SCOPE_MARK]


class Moment(TypeDecorator[datetime]):
    """A time in UTC. SQLite would hand it back without its zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


class Stored(TypeDecorator[M], Generic[M]):
    """A pydantic model, as JSON. Only what was set is kept, so that defaults stay in code."""

    impl = Text
    cache_ok = True

    def __init__(self, model: type[M]) -> None:
        super().__init__()
        self.model = model

    def process_bind_param(self, value: M | None, dialect: Dialect) -> str | None:
        if value is None:
            return None
        return value.model_dump_json(include=set(self.model.model_fields), exclude_unset=True)

    def process_result_value(self, value: Any, dialect: Dialect) -> M | None:
        return None if value is None else self.model.model_validate_json(value)


class StoredList(TypeDecorator[list[M]], Generic[M]):
    impl = JSON
    cache_ok = True

    def __init__(self, model: type[M]) -> None:
        super().__init__()
        self.model = model

    def process_bind_param(self, value: list[M] | None, dialect: Dialect) -> object:
        return [item.model_dump(mode="json") for item in value or ()]

    def process_result_value(self, value: Any, dialect: Dialect) -> list[M]:
        return [self.model.model_validate(item) for item in value or ()]


def choice(kind: type[StrEnum]) -> Enum:
    """Plain text in the database, so that a new member needs no migration."""
    return Enum(
        kind, native_enum=False, length=32, values_callable=lambda kind: [m.value for m in kind]
    )
