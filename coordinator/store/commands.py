"""Does what `wavelease db` asks, and prints how the database stands."""

import json
import sys
from pathlib import Path

from sqlalchemy.exc import DatabaseError

from coordinator.store import backups, schema
from coordinator.store.database import Database
from wavelease.errors import Code, WaveleaseError
from wavelease.settings import Settings


def main(settings: Settings) -> None:
    database = Database(settings.database)
    shown = str(database)
    try:
        backup = _act(database, settings, *sys.argv[1:])
        status = {"revision": schema.current(database), "latest": schema.revisions()[0]}
    except DatabaseError as error:
        raise WaveleaseError(Code.UNAVAILABLE, f"Cannot use {shown}: {error.orig}") from None
    finally:
        database.close()
    print(json.dumps({"database": shown, **status, "backup": backup}, default=str))


def _act(database: Database, settings: Settings, action: str, path: str = "") -> Path | None:
    """Returns the backup that it has taken."""
    if action == "backup":
        return backups.back_up(database, Path(path) if path else settings.backups)
    if action == "restore":
        return backups.restore(database, Path(path), settings.backups)
    if action == "upgrade":
        backups.upgrade(database, settings)
    return None
