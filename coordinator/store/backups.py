"""Backs up and restores the database. A backup is a SQLite file, whatever it was taken from."""

import shutil
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import JSON, Connection, MetaData, Table, func, insert, inspect, select, text
from sqlalchemy.exc import DatabaseError

from coordinator.store import after_restore, row_security, schema
from coordinator.store.database import Database
from coordinator.store.tables import SEARCH_INDEX, Tick
from wavelease.errors import Code, WaveleaseError, invalid
from wavelease.settings import Settings

KEPT = 5
_ROWS_AT_A_TIME = 200
_A_FEW_TICKS = 2.0


def upgrade(database: Database, settings: Settings) -> None:
    """Migrate; a local database after a backup. A fleet's is left to its operator's own."""
    local = database.is_sqlite
    schema.upgrade(database, (lambda: back_up(database, settings.backups)) if local else None)


def back_up(database: Database, folder: Path, spare: Path | None = None) -> Path:
    """One consistent view, taken while the fleet runs. Only the newest few stay, and `spare`."""
    file = folder / f"wavelease-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.db"
    with _scratch(folder) as partial, database.read() as session:
        _prepare(session.connection())
        revision = schema.known_revision(session)
        if revision is None:
            raise WaveleaseError(Code.NOT_FOUND, "The database is empty, so there is no backup.")
        with closing(Database(f"sqlite:///{partial}")) as copy, copy.write(altering=True) as into:
            schema.migrate(into, revision)
            _copy_rows(session.connection(), into.connection(), ours=into.connection())
        partial.chmod(0o600)
        partial.rename(file)
    for old in listed(folder)[KEPT:]:
        if not spare or old.resolve() != spare.resolve():
            old.unlink(missing_ok=True)
    return file


def listed(folder: Path) -> list[Path]:
    """The newest first."""
    return sorted(folder.glob("wavelease-[0-9]*Z.db"), reverse=True)


def restore(database: Database, file: Path, folder: Path) -> Path | None:
    """All or nothing. Returns where what the database held has gone, if it held anything."""
    with _scratch(folder) as scratch, closing(_migrated_copy(file, scratch)) as backup:
        before = _set_aside(database, folder, spare=file)
        others = [*listed(folder), *listed(file.parent), *filter(None, [before])]
        revocations = after_restore.revocations_in(others)
        with database.write(altering=True) as session, backup.read() as source:
            _prepare(session.connection())
            schema.migrate(session, "head")
            if not database.is_sqlite:
                row_security.establish(session.connection())
            _copy_rows(source.connection(), session.connection(), ours=source.connection())
            after_restore.revoke_again(session, revocations)
            after_restore.pause_open_runs(session)
    return before


def _migrated_copy(file: Path, scratch: Path) -> Database:
    try:
        shutil.copyfile(file, scratch)
        backup = Database(f"sqlite:///{scratch}")
        with backup.write(altering=True) as session:
            if schema.known_revision(session, "backup") is None:
                raise OSError("it is not a Wavelease backup")
            if (found := session.scalar(text("PRAGMA integrity_check(1)"))) != "ok":
                raise OSError(f"it is damaged: {found}")
            schema.migrate(session, "head")
    except (OSError, DatabaseError) as error:
        why = getattr(error, "orig", None) or getattr(error, "strerror", None) or error
        message = f"Cannot restore {file}: {why}. Nothing was changed."
        raise invalid(message) from None
    return backup


def _set_aside(database: Database, folder: Path, spare: Path) -> Path | None:
    try:
        if schema.current(database) is None:
            return None
        _require_no_coordinator(database)
        return back_up(database, folder, spare)
    except DatabaseError:
        if not database.is_sqlite:
            raise
    database.close()
    damaged = database.url.database
    aside = f"{damaged}.damaged-{int(time.time())}"
    for part in ("", "-wal", "-shm"):
        with suppress(FileNotFoundError):
            Path(f"{damaged}{part}").rename(f"{aside}{part}")
    return Path(aside)


def _require_no_coordinator(database: Database) -> None:
    def last_tick() -> object:
        with database.read() as session:
            schema.known_revision(session)
            return session.scalar(select(Tick.at))

    if before := last_tick():
        time.sleep(_A_FEW_TICKS)
    if before != last_tick():
        message = "A coordinator is using the database. Stop all parts, and then restore."
        raise WaveleaseError(Code.INVALID_RUN_STATE, message)


def _prepare(connection: Connection) -> None:
    if connection.dialect.name == "postgresql":
        # SQLite keeps no zone. And each side is idle for as long as the other works.
        connection.exec_driver_sql("SET LOCAL timezone = 'UTC'")
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")


def _copy_rows(source: Connection, target: Connection, ours: Connection) -> None:
    """Of the tables that `ours` has: a server's database may hold other programs' too."""
    derived = ("alembic_version", SEARCH_INDEX)
    names = [name for name in inspect(ours).get_table_names() if not name.startswith(derived)]
    theirs, tables = _tables(source, names), _tables(target, names)
    for table in reversed(tables.values()):
        target.execute(table.delete())
    for name, table in tables.items():
        query = select(theirs[name]).execution_options(yield_per=_ROWS_AT_A_TIME)
        for rows in source.execute(query).mappings().partitions():
            target.execute(insert(table), [dict(row) for row in rows])
        if target.dialect.name == "postgresql":
            for serial in (column for column in table.primary_key if column.server_default):
                sequence = func.pg_get_serial_sequence(name, serial.name)
                target.execute(select(func.setval(sequence, func.max(serial))))


def _tables(connection: Connection, names: list[str]) -> dict[str, Table]:
    """As the database has them, which may be older than the code. Each follows those it needs."""
    found = MetaData()
    found.reflect(connection, only=names)
    for column in (column for table in found.sorted_tables for column in table.columns):
        if isinstance(column.type, JSON) and column.nullable:
            column.type.none_as_null = True  # Or NULL would be copied as JSON's null.
    return {table.name: table for table in found.sorted_tables}


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder, prefix=".") as scratch:
            yield Path(scratch, "wavelease.db")
    except OSError as error:
        raise WaveleaseError(Code.UNAVAILABLE, f"Cannot use {folder}: {error.strerror}.") from None
