"""Brings a database up to this release's schema."""

from collections.abc import Callable
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from coordinator.store import row_security
from coordinator.store.database import Database, is_sqlite
from wavelease.errors import Code, WaveleaseError

MIGRATIONS = Path(__file__).with_name("migrations")
_MIGRATION_LOCK = 0x57415645


def revisions() -> list[str]:
    """Every revision that this release knows, the newest first."""
    return [script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()]


def current(database: Database) -> str | None:
    with database.read() as session:
        return _revision(session)


def upgrade(database: Database, before: Callable[[], object] | None = None) -> None:
    """Safe for replicas that start together: one migrates, and the rest find nothing to do.

    `before` is called if there is data to migrate.
    """
    latest = revisions()[0]
    with database.write(altering=True) as session:
        if not is_sqlite(session):
            session.execute(select(func.set_config("lock_timeout", "0", True)))
            session.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        if (found := known_revision(session)) != latest:
            if found and before:
                before()
            migrate(session, latest)
        if not is_sqlite(session):
            row_security.establish(session.connection())


def migrate(session: Session, revision: str) -> None:
    assert session.connection().get_execution_options().get("altering")
    config = _config()
    config.attributes["connection"] = session.connection()
    command.upgrade(config, revision)


def known_revision(session: Session, of: str = "database") -> str | None:
    found = _revision(session)
    if found is not None and found not in revisions():
        raise WaveleaseError(
            Code.INVALID_SETTINGS,
            f"The {of} is at revision {found}, from a newer release. Upgrade Wavelease.",
        )
    return found


def _revision(session: Session) -> str | None:
    return MigrationContext.configure(session.connection()).get_current_revision()


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config
