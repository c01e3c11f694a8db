"""The operations that log sessions, and store and fetch their files."""

from pydantic import BaseModel

from wavelease.api.operations.declaring import Raw, get, post
from wavelease.api.report import Page
from wavelease.api.telemetry import (
    Comparison,
    File,
    SessionEnd,
    SessionReport,
    SessionStart,
    Upload,
)


@get("runs/{run_id}/artifacts", Page[File])
def artifacts(
    run_id: str, alias: str | None = None, *, after: str | None = None, limit: int = 100
) -> None: ...


@get("files/{file_id}", Raw)
def download(file_id: int) -> None:
    """The file's content."""


@post("sessions", SessionReport, created=True)
def start_session(request: SessionStart) -> BaseModel:
    return request


@post("sessions/{session_id}/end", SessionReport)
def end_session(session_id: str, request: SessionEnd) -> BaseModel:
    return request


@post("sessions/{session_id}/files", File, created=True)
def add_file(session_id: str, upload: Upload) -> BaseModel:
    return upload


@post("sessions/{session_id}/comparisons", Comparison, created=True)
def add_comparison(session_id: str, comparison: Comparison) -> BaseModel:
    return comparison
