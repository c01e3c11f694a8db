"""Removes old telemetry and unused files. Storage may be slow, so this is not the reconciler's."""

import threading
from datetime import timedelta

import structlog
from sqlalchemy import delete, exists
from sqlalchemy.orm import aliased

from coordinator.engine.core.backend import Backend
from coordinator.features.telemetry.files import contents
from coordinator.store.database import clock
from coordinator.store.tables import CoordinatorState, LoggedSession, Read

log = structlog.get_logger()

_FIRST_AFTER, _EVERY = 10, 600
# As long as `kb usage` can look back.
_READS_KEPT = timedelta(days=366)


def run(backend: Backend, stop: threading.Event) -> None:
    pause = _FIRST_AFTER
    while not stop.wait(pause):
        pause = _EVERY
        try:
            tidy(backend)
        except Exception:
            log.exception("could not tidy up")


def tidy(backend: Backend) -> None:
    child = aliased(LoggedSession)
    with backend.database.write() as session:
        now = clock(session)
        cutoff = now - timedelta(seconds=backend.settings.retention)
        is_parent = exists().where(
            child.tenant == LoggedSession.tenant, child.parent == LoggedSession.id
        )
        old = LoggedSession.active_at < cutoff, LoggedSession.run_key.is_(None), ~is_parent
        session.execute(delete(LoggedSession).where(*old))
        session.execute(delete(CoordinatorState).where(CoordinatorState.saved_at < cutoff))
        session.execute(delete(Read).where(Read.at < now - _READS_KEPT))
    contents.remove_unused(backend, now)
