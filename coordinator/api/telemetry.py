"""Routes for sessions and their files."""

from urllib.parse import quote

from fastapi import APIRouter, Response

from coordinator.api.inputs import Caller, Id, Paged, Serial, Service
from coordinator.files import of_attempts, records
from coordinator.telemetry import comparisons, sessions
from wavelease.report import Page
from wavelease.telemetry import (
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


def served(file: records.Download) -> Response:
    """As a picture, as plain text or as a download; and whichever it is, it can run nothing."""
    how = "inline" if file.media_type.startswith(("image/", "text/")) else "attachment"
    name = quote(file.name.replace("\\", "/").rpartition("/")[2][-200:], safe="")
    headers = {
        "content-disposition": f"{how}; filename*=UTF-8''{name}",
        "content-security-policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'",
        "x-content-type-options": "nosniff",
        "cross-origin-resource-policy": "same-origin",
        "cache-control": "no-store",
    }
    return Response(file.content, headers=headers, media_type=file.media_type)
