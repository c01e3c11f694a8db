"""Routes that submit, read and control runs."""

from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Request

from coordinator.engine.attempts import logs
from coordinator.engine.runs import control, extensions, submit
from coordinator.engine.status import summaries
from coordinator.features.hosted import interruptions
from coordinator.features.initiatives import deferring
from coordinator.inputs import Caller, Id, Paged, Service
from coordinator.views import board, history, reports
from wavelease.api.directing import Rollup
from wavelease.api.report import (
    Closed,
    Event,
    Extended,
    Log,
    Page,
    Patch,
    Recovered,
    Report,
    RunStatus,
    RunSummary,
    Submitted,
    TaskReport,
    TaskStatus,
)
from wavelease.api.wire import CloseRequest, DeferRequest, ExtendRequest, RetryRequest
from wavelease.base import tracing
from wavelease.plan import loader

router = APIRouter(prefix="/runs", tags=["runs"])

_PLAN = {"schema": {"$ref": "#/components/schemas/Plan"}}
_PLAN_BODY = {"required": True, "content": {"application/json": _PLAN, "application/yaml": _PLAN}}


async def _plan_text(request: Request) -> bytes:
    """The body goes through the loader that reads files, so both obey the same rules."""
    return await request.body()


@router.post("", status_code=201, openapi_extra={"requestBody": _PLAN_BODY})
def submit_plan(
    backend: Service,
    caller: Caller,
    text: Annotated[bytes, Depends(_plan_text)],
    idempotency_key: Annotated[Id | None, Header()] = None,
    traceparent: Annotated[str | None, Header(include_in_schema=False)] = None,
) -> Submitted:
    """Start a run. The same key with the same plan returns the run that it started before."""
    with tracing.span("submit", traceparent):
        return submit.submit(backend, caller, loader.load(text), idempotency_key)


@router.get("")
def list_runs(
    backend: Service,
    caller: Caller,
    window: Paged,
    status: Annotated[list[RunStatus] | None, Query()] = None,
    initiative: Id | None = None,
) -> Page[RunSummary]:
    search = history.Search(status or (), initiative=initiative)
    return history.list_runs(backend, caller, search, window)


@router.get("/{run_id}")
def get_report(backend: Service, caller: Caller, run_id: Id) -> Report:
    return reports.report(backend, caller, run_id)


@router.get("/{run_id}/summary")
def get_summary(backend: Service, caller: Caller, run_id: Id) -> RunSummary:
    return summaries.summary(backend, caller, run_id)


@router.get("/{run_id}/rollup")
def get_rollup(backend: Service, caller: Caller, run_id: Id) -> Rollup:
    return board.rollup(backend, caller, run_id)


@router.get("/{run_id}/tasks")
def list_tasks(
    backend: Service,
    caller: Caller,
    run_id: Id,
    window: Paged,
    status: Annotated[list[TaskStatus] | None, Query()] = None,
) -> Page[TaskReport]:
    return reports.list_tasks(backend, caller, run_id, status or (), window)


@router.get("/{run_id}/events")
def list_events(backend: Service, caller: Caller, run_id: Id, window: Paged) -> Page[Event]:
    """Oldest first. To follow a run, pass the last `event_id` seen as `after`."""
    return reports.list_events(backend, caller, run_id, window)


@router.get("/{run_id}/log")
def read_log(
    backend: Service,
    caller: Caller,
    run_id: Id,
    alias: Id,
    attempt: Annotated[int | None, Query(ge=1, le=2**31)] = None,
    offset: Annotated[int, Query(ge=0, le=2**31)] = 0,
    raw: bool = False,
) -> Log:
    return logs.read(backend, caller, run_id, alias, attempt, offset, raw)


@router.get("/{run_id}/patches")
def list_patches(
    backend: Service, caller: Caller, run_id: Id, window: Paged, alias: Id | None = None
) -> Page[Patch]:
    return reports.list_patches(backend, caller, run_id, alias, window)


@router.post("/{run_id}/pause")
def pause(backend: Service, caller: Caller, run_id: Id, interrupted: bool = False) -> RunSummary:
    return control.pause(backend, caller, run_id, interrupted)


@router.post("/{run_id}/resume")
def resume(backend: Service, caller: Caller, run_id: Id) -> RunSummary:
    return control.resume(backend, caller, run_id)


@router.post("/{run_id}/cancel")
def cancel(backend: Service, caller: Caller, run_id: Id) -> RunSummary:
    return control.cancel(backend, caller, run_id)


@router.post("/{run_id}/retry")
def retry(
    backend: Service, caller: Caller, run_id: Id, request: RetryRequest | None = None
) -> RunSummary:
    return control.retry(backend, caller, run_id, request.alias if request else None)


@router.post("/{run_id}/close")
def close(
    backend: Service, caller: Caller, run_id: Id, request: CloseRequest | None = None
) -> Closed:
    return control.close(backend, caller, run_id, request or CloseRequest())


@router.post("/{run_id}/defer")
def defer(backend: Service, caller: Caller, run_id: Id, request: DeferRequest) -> RunSummary:
    return deferring.defer(backend, caller, run_id, request)


@router.post("/{run_id}/extend")
def extend(backend: Service, caller: Caller, run_id: Id, request: ExtendRequest) -> Extended:
    return extensions.extend(backend, caller, run_id, request)


@router.post("/{run_id}/recover")
def recover(backend: Service, caller: Caller, run_id: Id) -> Recovered:
    """Take a hosted run up again: the tasks that were running can be claimed anew."""
    return interruptions.resume(backend, caller, run_id)


@router.post("/{run_id}/finalize")
def finalize(backend: Service, caller: Caller, run_id: Id) -> RunSummary:
    return interruptions.finalize(backend, caller, run_id)
