"""Routes for sessions and their files."""

from fastapi import Response

from coordinator.api.binding import Routes
from coordinator.downloads import served
from coordinator.features.telemetry import comparisons, sessions
from coordinator.features.telemetry.files import of_attempts, records
from coordinator.inputs import Caller, Id, Paged, Serial, Service
from wavelease.api.operations import telemetry as operations
from wavelease.api.operations import work
from wavelease.api.report import Page
from wavelease.api.telemetry import (
    Comparison,
    File,
    SessionEnd,
    SessionReport,
    SessionStart,
    Upload,
    Wanted,
)

router = Routes(tags=["telemetry"])


@router.serve(operations.start_session)
def start_session(backend: Service, caller: Caller, request: SessionStart) -> SessionReport:
    return sessions.start(backend, caller, request)


@router.serve(operations.end_session)
def end_session(
    backend: Service, caller: Caller, session_id: Id, request: SessionEnd
) -> SessionReport:
    return sessions.end(backend, caller, session_id, request)


@router.serve(operations.add_file)
def add_file(backend: Service, caller: Caller, session_id: Id, request: Upload) -> File:
    return records.add(backend, caller, session_id, request)


@router.serve(operations.add_comparison)
def add_comparison(
    backend: Service, caller: Caller, session_id: Id, request: Comparison
) -> Comparison:
    return comparisons.add(backend, caller, session_id, request)


@router.serve(operations.artifacts)
def list_artifacts(
    backend: Service, caller: Caller, run_id: Id, window: Paged, alias: Id | None = None
) -> Page[File]:
    return records.of_run(backend, caller, run_id, alias, window)


@router.serve(operations.download, response_class=Response)
def get_file(
    backend: Service, caller: Caller, file_id: Serial, thumbnail: bool = False
) -> Response:
    """Its content."""
    return served(records.download(backend, caller, file_id, thumbnail))


@router.serve(work.wanted_artifacts, tags=["workers"])
def wanted_artifacts(backend: Service, caller: Caller, attempt_id: Id) -> Wanted:
    return of_attempts.wanted(backend, caller, attempt_id)


@router.serve(work.add_artifact, tags=["workers"])
def add_artifact(backend: Service, caller: Caller, attempt_id: Id, request: Upload) -> File:
    return of_attempts.receive(backend, caller, attempt_id, request)
