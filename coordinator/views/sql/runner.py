"""A program that runs one statement on a file, which SQLite lets it only read.

It is a process of its own, so that it can be given a limit of memory, and be killed.
"""

import json
import math
import re
import resource
import sqlite3
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_MOST_ROWS, _MOST_BYTES, _MEMORY = 1_000, 2_000_000, 512 * 2**20
_CLOCK = sqlite3.connect(":memory:")
_READING = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}


def _rows(file: Path, sql: str, values: Sequence[object]) -> list[dict[str, object]]:
    connection = sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MOST_BYTES)
    for function in ("json_each", "json_tree"):  # The first use of each declares a table.
        connection.execute(f"SELECT * FROM {function}('[]')")
    for function in ("datetime", "current_timestamp"):
        connection.create_function(function, -1, _as_the_views_have_it)
    connection.set_authorizer(
        lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
    )
    by_number = {str(number): value for number, value in enumerate(values, 1)}
    is_numbered = re.search(r"\$1\b", re.sub("'[^']*'", "", sql))
    cursor = connection.execute(sql, by_number if is_numbered else values)
    names, rows, size = [column[0] for column in cursor.description or ()], [], 0
    if not names:
        raise ValueError("it is no SELECT")
    if len(set(names)) < len(names):
        raise ValueError("two of its columns have one name; tell them apart with AS")
    for row in cursor:
        rows.append(dict(zip(names, map(_for_json, row), strict=True)))
        if len(rows) > _MOST_ROWS or (size := size + len(repr(row))) > _MOST_BYTES:
            raise ValueError(f"it gives over {_MOST_ROWS:,} rows or 2 MB; add a LIMIT")
    return rows


def _as_the_views_have_it(*given: str | float | None) -> str | None:
    """SQLite's own times have a space for the T, and would compare as earlier all day."""
    asked = f"SELECT strftime('%Y-%m-%dT%H:%M:%SZ'{', ?' * len(given)})"
    time: str | None = _CLOCK.execute(asked, given).fetchone()[0]
    return time


def _for_json(value: object) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value.hex() if isinstance(value, bytes) else value


if __name__ == "__main__":
    for limit in (resource.RLIMIT_AS, resource.RLIMIT_FSIZE):
        with suppress(ValueError):  # It is lower already.
            resource.setrlimit(limit, (_MEMORY, _MEMORY))
    asked, reply = json.load(sys.stdin.buffer), dict[str, object]()
    try:
        reply["rows"] = _rows(Path(sys.argv[1]), asked["sql"], asked["parameters"])
    except (sqlite3.Error, ValueError, OverflowError) as error:
        is_a_write = "authoriz" in str(error)
        reply["error"] = "only a SELECT is allowed" if is_a_write else str(error).rstrip(".")
    json.dump(reply, sys.stdout)
