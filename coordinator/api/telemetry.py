"""Routes for sessions and their files."""

from fastapi import Response

from coordinator.api.binding import Routes
from coordinator.downloads import served
from coordinator.features.telemetry import comparisons, sessions
from coordinator.features.telemetry.files import of_attempts, records
from coordinator.inputs import Caller, Id, Serial, Service
from wavelease.api.operations import telemetry as operations
from wavelease.api.operations import work
from wavelease.api.telemetry import (
    File,
    SessionReport,
    SessionStart,
    Upload,
)

router = Routes(tags=["telemetry"])

router.bind(operations.end_session, sessions.end)
router.bind(operations.add_comparison, comparisons.add)
router.bind(operations.artifacts, records.of_run, name="list_artifacts")
router.bind(work.wanted_artifacts, of_attempts.wanted, tags=["workers"])
router.bind(work.add_artifact, of_attempts.receive, tags=["workers"])


@router.serve(operations.start_session)
def start_session(backend: Service, caller: Caller, request: SessionStart) -> SessionReport:
    return sessions.start(backend, caller, request)


@router.serve(operations.add_file)
def add_file(backend: Service, caller: Caller, session_id: Id, request: Upload) -> File:
    return records.add(backend, caller, session_id, request)


@router.serve(operations.download, response_class=Response)
def get_file(
    backend: Service, caller: Caller, file_id: Serial, thumbnail: bool = False
) -> Response:
    """Its content."""
    return served(records.download(backend, caller, file_id, thumbnail))
