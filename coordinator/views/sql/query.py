"""Copies the views that a statement names into a file, and has `runner.py` run it there."""

import json
import re
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.store.database import clock
from coordinator.views.sql.views import COLUMNS, Views
from wavelease.api.program import Rows, SqlRequest
from wavelease.base.durations import parse_duration
from wavelease.base.text import listed
from wavelease.errors import Code, WaveleaseError, invalid

_TO_COPY, _TO_RUN = 15, 5
_MOST_COPIED = 200_000
_NUMBERS = {"usd", "tokens", "budget_usd", "wave", "attempts", "number", "event_id", "masked"}
_AT_ONCE = threading.Semaphore(2)
_EVER = datetime(2000, 1, 1, tzinfo=UTC)


def query(backend: Backend, principal: Principal, request: SqlRequest) -> Rows:
    principal.require(Capability.READ_SUMMARIES)
    if not _AT_ONCE.acquire(timeout=_TO_RUN):
        raise WaveleaseError(Code.UNAVAILABLE, "Other queries are running. Try again.")
    try:
        with TemporaryDirectory(prefix="wavelease-sql-") as folder:
            _copy(backend, principal, request, file := Path(folder, "views.db"))
            return _run(file, request)
    finally:
        _AT_ONCE.release()


def _copy(backend: Backend, principal: Principal, request: SqlRequest, file: Path) -> None:
    named, give_up = set(re.findall(r"\w+", request.sql.lower())), time.monotonic() + _TO_COPY
    with closing(sqlite3.connect(file)) as copy, backend.database.read() as session:
        copy.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        ago = timedelta(seconds=parse_duration(request.since)) if request.since else None
        views = Views(session, principal, clock(session) - ago if ago else _EVER)
        for name in named.intersection(COLUMNS):
            columns = [f'"{column}"' for column in COLUMNS[name].split()]
            # So that a parameter compares as its column does, whether it came as text or a number.
            typed = (f"{c} {'NUMERIC' if c[1:-1] in _NUMBERS else 'TEXT'}" for c in columns)
            copy.execute(f"CREATE TABLE {name} ({', '.join(typed)})")
            insert = f"INSERT INTO {name} VALUES ({', '.join('?' * len(columns))})"
            for count, row in enumerate(getattr(views, name)()):
                if count >= _MOST_COPIED or time.monotonic() > give_up:
                    message = f"The view {name} is too large. Narrow it with `since`, such as 7d."
                    raise WaveleaseError(Code.TOO_LARGE, message)
                copy.execute(insert, list(map(_plain, row)))
        copy.commit()


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    return str(value) if isinstance(value, str) else value


def _run(file: Path, request: SqlRequest) -> Rows:
    program = [sys.executable, "-I", "-S", str(Path(__file__).with_name("runner.py")), str(file)]
    given = request.model_dump_json().encode()
    try:
        done = subprocess.run(program, input=given, capture_output=True, timeout=_TO_RUN)
    except subprocess.TimeoutExpired:
        message = f"The query was ended after {_TO_RUN} s. Ask for less."
        raise invalid(message) from None
    reply = json.loads(done.stdout) if done.returncode == 0 else {"error": "it needs too much room"}
    if error := reply.get("error"):
        known = f" The views are {listed(COLUMNS)}." * error.startswith("no such table")
        raise invalid(f"The query was refused: {error}.{known}")
    return Rows(rows=reply["rows"])
