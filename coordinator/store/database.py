"""Opens SQLite or PostgreSQL, and hands out transactions that mean the same on both."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url, select, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.orm import Session

from coordinator import tenancy
from coordinator.store import row_security
from coordinator.store.statements import NOW
from coordinator.store.tables import Event, Row
from wavelease.errors import Code, WaveleaseError

# A server that has vanished without a word would otherwise hold a thread for a quarter of an hour.
_TIMEOUTS = {"connect_timeout": 5, "keepalives_idle": 5, "tcp_user_timeout": 15_000}
# Each lasts until the transaction ends, as a pooler may then hand the connection to someone else.
_BEGIN = text(
    "SELECT set_config('wavelease.tenant', :tenant, true), set_config('role', :role, true), "
    # A frozen coordinator must not keep a scope locked, nor a busy scope keep a thread.
    "set_config('idle_in_transaction_session_timeout', :idle, true), "
    "set_config('lock_timeout', '30s', true), "
    # A statement that was prepared while a table was small would go on reading all of it.
    "set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)"
)
_AUDIT = "audit"
_CLOCK = select(NOW)


class Database:
    def __init__(self, url: str) -> None:
        self.url = _parse(url)
        self._roles: list[str | None] = []
        self._turn: AbstractContextManager[object]
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self.engine = _sqlite_engine(self.url)
            self._reader = self.engine.execution_options(read_only=True)
            # SQLite's own writers wait by sleeping and trying again, which is slow and unfair.
            self._turn = threading.Lock()
        else:
            self.engine = _postgresql_engine(self.url)
            self._reader = self.engine.execution_options(isolation_level="REPEATABLE READ")
            self._turn = nullcontext()

    def __str__(self) -> str:
        """Its URL, with no password."""
        return str(self.url.difference_update_query(("password", "sslpassword")))

    @contextmanager
    def read(self, tenant: str | None = None) -> Iterator[Session]:
        """One consistent view, which holds up no writer. `tenant` replaces the current one."""
        # It ends in a commit, as psycopg forgets its prepared statements at each rollback.
        with (
            self._auditing() as info,
            self._reachable(),
            self._reader.begin() as connection,
            Session(connection, info=info) as session,
        ):
            self._confine(session, tenant, idle="2min")  # It holds up nobody.
            yield session

    @contextmanager
    def write(self, tenant: str | None = None, altering: bool = False) -> Iterator[Session]:
        """Commits on the way out, unless an exception passes through.

        A migration needs `altering`: SQLite adds a constraint by making its table anew, and with
        foreign keys in force, dropping the old one would take the rows that refer to it along.
        """
        engine = self.engine.execution_options(altering=True) if altering else self.engine
        with (
            self._auditing() as info,
            self._reachable(),
            self._turn,
            Session(engine, expire_on_commit=False, info=info) as session,
            session.begin(),
        ):
            self._confine(session, tenant, idle="10s")
            yield session

    def close(self) -> None:
        self.engine.dispose()

    def _confine(self, session: Session, tenant: str | None, idle: str) -> None:
        if self.is_sqlite:
            return
        if (tenant := tenant or tenancy.current()) and not self._roles:
            self._roles = [row_security.role_of(session.connection())]
        role = self._roles[0] if tenant else None
        given = {"tenant": tenant or "", "role": role or "none", "idle": idle}
        session.connection().execute(_BEGIN, given)

    @contextmanager
    def _auditing(self) -> Iterator[dict[str, object]]:
        """What `audit` has noted is written however the transaction ends, and before any reply."""
        noted = dict[tuple[str, str, str, str], None]()
        try:
            yield {_AUDIT: noted}
        finally:
            if noted:
                with self.write(next(iter(noted))[0]) as session:
                    for one in noted:
                        log_event(session, *one)

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, PoolTimeout) as error:
            passing = isinstance(error, OperationalError | InterfaceError | PoolTimeout)
            if not passing and not getattr(error, "connection_invalidated", False):
                raise
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            message = f"The database is not available: {cause}"
            raise WaveleaseError(Code.UNAVAILABLE, message) from error


def log_event(session: Session, tenant: str, kind: str, actor: str, message: str) -> None:
    """For what happens to no run."""
    session.add(Event(tenant=tenant, at=clock(session), kind=kind, actor=actor, message=message))


def audit(session: Session, tenant: str, kind: str, actor: str, message: str) -> None:
    """An event that even a transaction which only reads, or is refused, leaves behind."""
    session.info[_AUDIT][tenant, kind, actor, message] = None


def clock(session: Session) -> datetime:
    """The database's time, so that every coordinator reads the same clock."""
    if is_sqlite(session):
        return datetime.now(UTC)
    return session.connection().execute(_CLOCK).scalar_one()


def insert_if_absent(session: Session, table: type[Row], **values: object) -> None:
    insert = sqlite.insert if is_sqlite(session) else postgresql.insert
    session.execute(insert(table).values(values).on_conflict_do_nothing())


def upsert(session: Session, table: type[Row], **values: object) -> None:
    insert_or_update(session, table, values, values)


def insert_or_update(
    session: Session, table: type[Row], new: Mapping[str, object], changes: Mapping[str, object]
) -> None:
    insert = sqlite.insert if is_sqlite(session) else postgresql.insert
    key = list(table.__table__.primary_key)
    session.execute(
        insert(table).values(dict(new)).on_conflict_do_update(index_elements=key, set_=changes)
    )


def is_sqlite(session: Session) -> bool:
    return session.get_bind().dialect.name == "sqlite"


def _parse(given: str) -> URL:
    if given.startswith("sqlite:///") and given not in ("sqlite:///", "sqlite:///:memory:"):
        # Taken as a path, not a URL: a folder's name may have '?' or '%' in it.
        return URL.create("sqlite", database=given.removeprefix("sqlite:///"))
    try:
        url = make_url(given)
        if "@" in f"{url.host}/{url.database}":  # Errors would show the rest of the password.
            message = "WAVELEASE_DATABASE_URL: in a password, write @ as %40."
            raise WaveleaseError(Code.INVALID_SETTINGS, message)
        if url.get_backend_name() in ("postgres", "postgresql"):
            return url.set(drivername="postgresql+psycopg")
    except (ArgumentError, ValueError):
        pass
    message = "WAVELEASE_DATABASE_URL must be postgresql://USER@HOST/NAME or sqlite:///PATH."
    raise WaveleaseError(Code.INVALID_SETTINGS, message)


def _postgresql_engine(url: URL) -> Engine:
    engine = create_engine(
        url,
        pool_size=10,
        max_overflow=10,
        connect_args=_TIMEOUTS,
        client_encoding="utf8",
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # A pooler gives a made-up process id, and may not know what was prepared through it.
        (real,) = connection.execute("SELECT pg_backend_pid()").fetchone()
        if real != connection.info.backend_pid:
            connection.prepare_threshold = None
        connection.commit()

    return engine


def _sqlite_engine(url: URL) -> Engine:
    assert url.database is not None
    Path(url.database).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    engine = create_engine(
        url, pool_size=10, max_overflow=-1, connect_args={"timeout": 30}, hide_parameters=True
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # We say when a transaction begins.
        connection.create_function("clock_timestamp", 0, lambda: datetime.now(UTC).isoformat())
        _use_wal(connection)
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA foreign_keys = ON")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A writer takes the lock first, which stands in for PostgreSQL's row locks.
        options = connection.get_execution_options()
        if options.get("altering"):
            connection.detach()  # So that nobody else gets it from the pool.
            connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
        connection.exec_driver_sql("BEGIN" if options.get("read_only") else "BEGIN IMMEDIATE")

    return engine


def _use_wal(connection: sqlite3.Connection) -> None:
    """Two processes may open a new file together, and this pragma does not wait for a lock."""
    deadline = time.monotonic() + 5
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
