"""A task's page, and its log and diff as plain text."""

import re
from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.status import inbox, summaries
from coordinator.features.telemetry.files import records as files
from coordinator.inputs import Id, Service
from coordinator.paging import Window
from coordinator.views import logs, reports
from coordinator.views.task_details import details
from coordinator.web import diffs
from coordinator.web.rendering import HEADERS, plain, render
from coordinator.web.visitors import Visitor

router = APIRouter(prefix="/runs/{run_id}")

AttemptNumber = Annotated[int | None, Query(ge=1, le=2**31)]
# One to two of these are shown. The start moves in whole steps, so what is being read stays put.
_LOG_STEP = 20_000
_TO_LINE_START = re.compile(r"\x1b\[[01]?G")
_ESCAPE = re.compile(r"\x1b(\[[0-?]*[@-~]|\(B)")


@router.get("/task")
def task_page(
    request: Request,
    backend: Service,
    visitor: Visitor,
    run_id: Id,
    alias: Id,
    attempt: AttemptNumber = None,
) -> Response:
    run_id, task = reports.get_task(backend, visitor, alias, run_id)
    about = (backend, visitor, run_id)
    more = details(*about, task.alias)
    number, log, patch = attempt or len(task.attempts), "", ""
    skipped = max(more.log_sizes.get(number, 0) // _LOG_STEP - 1, 0) * _LOG_STEP
    artifacts = []
    if more.spec:
        artifacts = files.of_run(*about, task.alias, Window(limit=200)).items
        log = "".join(_log(*about, task.alias, number or None, skipped))
        patch = _patch(*about, task.alias)
    return render(
        request,
        "task",
        run=summaries.summary(*about),
        task=task,
        details=more,
        decision=task.decision_id and inbox.get(backend, visitor, task.decision_id),
        log={"attempt": number, "skipped": skipped, "text": _as_on_a_terminal(log)},
        artifacts=artifacts,
        diff=diffs.read(patch),
        events=reports.latest_events(*about, task.alias, Window(limit=30)),
    )


@router.get("/log")
def whole_log(
    backend: Service, visitor: Visitor, run_id: Id, alias: Id, attempt: AttemptNumber = None
) -> Response:
    number = logs.read(backend, visitor, run_id, alias, attempt, 2**31).attempt
    pieces = _log(backend, visitor, run_id, alias, number, 0)
    return StreamingResponse(pieces, headers=HEADERS, media_type="text/plain")


@router.get("/diff")
def whole_diff(backend: Service, visitor: Visitor, run_id: Id, alias: Id) -> Response:
    return plain(_patch(backend, visitor, run_id, alias))


def _log(
    backend: Backend, visitor: Principal, run_id: str, alias: str, number: int | None, offset: int
) -> Iterator[str]:
    while (piece := logs.read(backend, visitor, run_id, alias, number, offset)).text:
        yield piece.text
        offset = piece.offset


def _patch(backend: Backend, visitor: Principal, run_id: str, alias: str) -> str:
    found = reports.list_patches(backend, visitor, run_id, alias, Window()).items
    return found[0].text if found else ""


def _as_on_a_terminal(log: str) -> str:
    """Of a line that a progress bar has written over and over, only the last state."""
    log = _ESCAPE.sub("", _TO_LINE_START.sub("\r", log))
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in log.split("\n"))
