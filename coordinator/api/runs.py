"""Routes that submit, read and control runs."""

from typing import Annotated

from fastapi import Depends, Header, Query, Request

from coordinator.api.binding import Routes
from coordinator.engine.attempts import logs
from coordinator.engine.runs import control, extensions, submit
from coordinator.engine.status import summaries
from coordinator.features.hosted import interruptions
from coordinator.features.initiatives import deferring
from coordinator.inputs import Caller, Id, Paged, Service
from coordinator.views import board, history, reports
from wavelease.api.directing import Rollup
from wavelease.api.operations import runs as operations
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

router = Routes(tags=["runs"])

_PLAN = {"schema": {"$ref": "#/components/schemas/Plan"}}
_PLAN_BODY = {"required": True, "content": {"application/json": _PLAN, "application/yaml": _PLAN}}


async def _plan_text(request: Request) -> bytes:
    """The body goes through the loader that reads files, so both obey the same rules."""
    return await request.body()


@router.serve(operations.submit, openapi_extra={"requestBody": _PLAN_BODY})
def submit_plan(
    backend: Service,
    caller: Caller,
    text: Annotated[bytes, Depends(_plan_text)],
    idempotency_key: Annotated[Id | None, Header()] = None,
    traceparent: Annotated[str | None, Header(include_in_schema=False)] = None,
) -> Submitted:
    with tracing.span("submit", traceparent):
        return submit.submit(backend, caller, loader.load(text), idempotency_key)


@router.serve(operations.runs)
def list_runs(
    backend: Service,
    caller: Caller,
    window: Paged,
    status: Annotated[list[RunStatus] | None, Query()] = None,
    initiative: Id | None = None,
) -> Page[RunSummary]:
    search = history.Search(status or (), initiative=initiative)
    return history.list_runs(backend, caller, search, window)


@router.serve(operations.status)
def get_report(backend: Service, caller: Caller, run_id: Id) -> Report:
    return reports.report(backend, caller, run_id)


@router.serve(operations.summary)
def get_summary(backend: Service, caller: Caller, run_id: Id) -> RunSummary:
    return summaries.summary(backend, caller, run_id)


@router.serve(operations.rollup)
def get_rollup(backend: Service, caller: Caller, run_id: Id) -> Rollup:
    return board.rollup(backend, caller, run_id)


@router.serve(operations.tasks)
def list_tasks(
    backend: Service,
    caller: Caller,
    run_id: Id,
    window: Paged,
    status: Annotated[list[TaskStatus] | None, Query()] = None,
) -> Page[TaskReport]:
    return reports.list_tasks(backend, caller, run_id, status or (), window)


@router.serve(operations.events)
def list_events(backend: Service, caller: Caller, run_id: Id, window: Paged) -> Page[Event]:
    return reports.list_events(backend, caller, run_id, window)


@router.serve(operations.log)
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


@router.serve(operations.patches)
def list_patches(
    backend: Service, caller: Caller, run_id: Id, window: Paged, alias: Id | None = None
) -> Page[Patch]:
    return reports.list_patches(backend, caller, run_id, alias, window)


@router.serve(operations.pause)
def pause(backend: Service, caller: Caller, run_id: Id, interrupted: bool = False) -> RunSummary:
    return control.pause(backend, caller, run_id, interrupted)


@router.serve(operations.resume)
def resume(backend: Service, caller: Caller, run_id: Id) -> RunSummary:
    return control.resume(backend, caller, run_id)


@router.serve(operations.cancel)
def cancel(backend: Service, caller: Caller, run_id: Id) -> RunSummary:
    return control.cancel(backend, caller, run_id)


@router.serve(operations.retry)
def retry(
    backend: Service, caller: Caller, run_id: Id, request: RetryRequest | None = None
) -> RunSummary:
    return control.retry(backend, caller, run_id, request.alias if request else None)


@router.serve(operations.close_run)
def close(
    backend: Service, caller: Caller, run_id: Id, request: CloseRequest | None = None
) -> Closed:
    return control.close(backend, caller, run_id, request or CloseRequest())


@router.serve(operations.defer)
def defer(backend: Service, caller: Caller, run_id: Id, request: DeferRequest) -> RunSummary:
    return deferring.defer(backend, caller, run_id, request)


@router.serve(operations.extend)
def extend(backend: Service, caller: Caller, run_id: Id, request: ExtendRequest) -> Extended:
    return extensions.extend(backend, caller, run_id, request)


@router.serve(operations.recover)
def recover(backend: Service, caller: Caller, run_id: Id) -> Recovered:
    return interruptions.resume(backend, caller, run_id)


@router.serve(operations.finalize)
def finalize(backend: Service, caller: Caller, run_id: Id) -> RunSummary:
    return interruptions.finalize(backend, caller, run_id)
