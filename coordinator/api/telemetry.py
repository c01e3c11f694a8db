"""Routes for sessions and their files."""

from fastapi import APIRouter, Response

from coordinator.downloads import served
from coordinator.features.telemetry import comparisons, sessions
from coordinator.features.telemetry.files import of_attempts, records
from coordinator.inputs import Caller, Id, Paged, Serial, Service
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

router = APIRouter(tags=["telemetry"])


@router.post("/sessions", status_code=201)
def start_session(backend: Service, caller: Caller, request: SessionStart) -> SessionReport:
    return sessions.start(backend, caller, request)


@router.post("/sessions/{session_id}/end")
def end_session(
    backend: Service, caller: Caller, session_id: Id, request: SessionEnd
) -> SessionReport:
    return sessions.end(backend, caller, session_id, request)


@router.post("/sessions/{session_id}/files", status_code=201)
def add_file(backend: Service, caller: Caller, session_id: Id, request: Upload) -> File:
    return records.add(backend, caller, session_id, request)


@router.post("/sessions/{session_id}/comparisons", status_code=201)
def add_comparison(
    backend: Service, caller: Caller, session_id: Id, request: Comparison
) -> Comparison:
    return comparisons.add(backend, caller, session_id, request)


@router.get("/runs/{run_id}/artifacts")
def list_artifacts(
    backend: Service, caller: Caller, run_id: Id, window: Paged, alias: Id | None = None
) -> Page[File]:
    return records.of_run(backend, caller, run_id, alias, window)


@router.get("/files/{file_id}", response_class=Response)
def get_file(
    backend: Service, caller: Caller, file_id: Serial, thumbnail: bool = False
) -> Response:
    """Its content."""
    return served(records.download(backend, caller, file_id, thumbnail))


@router.get("/attempts/{attempt_id}/artifacts", tags=["workers"])
def wanted_artifacts(backend: Service, caller: Caller, attempt_id: Id) -> Wanted:
    return of_attempts.wanted(backend, caller, attempt_id)


@router.post("/attempts/{attempt_id}/artifacts", tags=["workers"])
def add_artifact(backend: Service, caller: Caller, attempt_id: Id, request: Upload) -> File:
    return of_attempts.receive(backend, caller, attempt_id, request)
