"""Parts of statements that are built once, as building one costs more than running it."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from sqlalchemy import ARRAY, JSON, ColumnElement, Text, bindparam, func, literal_column
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import QueryableAttribute
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from coordinator.store.columns import Moment

NOW = func.clock_timestamp(type_=Moment)


class _Among(FunctionElement[bool]):
    inherit_cache = True


def among(column: QueryableAttribute[Any], parameter: str) -> ColumnElement[bool]:
    """Like `in_`, but the same SQL for a list of any length, so that it is prepared once."""
    return _Among(column, bindparam(parameter, type_=ARRAY(Text).with_variant(JSON, "sqlite")))


@compiles(_Among)
def _compile(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{column} IN (SELECT value FROM json_each({values}))"
    return f"{column} = ANY({values})"


def one_of(column: QueryableAttribute[Any], choices: Iterable[StrEnum]) -> ColumnElement[bool]:
    """Like `in_`, but with the choices in the SQL, where the planner sees them."""
    return column.in_([literal_column(f"'{choice}'") for choice in choices])
