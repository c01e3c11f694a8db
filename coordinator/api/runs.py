"""Routes that submit, read and control runs."""

from typing import Annotated

from fastapi import Depends, Header, Query, Request

from coordinator.access import locating
from coordinator.access.principal import Capability
from coordinator.api.binding import Routes
from coordinator.features.hosted import interruptions
from coordinator.features.initiatives import deferring
from coordinator.features.runs import control, extensions, submit
from coordinator.features.status import summaries
from coordinator.inputs import Caller, Id, Paged, Service
from coordinator.views import board, history, logs, reports
from wavelease.api.operations import runs as operations
from wavelease.api.report import (
    Closed,
    Log,
    Page,
    RunStatus,
    RunSummary,
    Submitted,
)
from wavelease.api.wire import CloseRequest
from wavelease.base import tracing
from wavelease.plan import loader
from wavelease.plan.fields import Command, Duration

router = Routes(tags=["runs"])

router.bind(operations.status, reports.report, name="get_report")
router.bind(operations.summary, summaries.summary, name="get_summary")
router.bind(operations.rollup, board.rollup, name="get_rollup")
router.bind(operations.events, reports.list_events, name="list_events")
router.bind(operations.patches, reports.list_patches, name="list_patches")
router.bind(operations.pause, control.pause)
router.bind(operations.resume, control.resume)
router.bind(operations.cancel, control.cancel)
router.bind(operations.defer, deferring.defer)
router.bind(operations.extend, extensions.extend)
router.bind(operations.recover, interruptions.resume)
router.bind(operations.tasks, reports.list_tasks, name="list_tasks")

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
    repo: Command | None = None,
    prefix: Id | None = None,
    since: Duration | None = None,
) -> Page[RunSummary]:
    caller.require(Capability.READ_SUMMARIES)
    repository = locating.identity(backend, repo) if repo else ""
    search = history.Search(
        status or (), repository=repository, initiative=initiative, prefix=prefix, since=since
    )
    return history.list_runs(backend, caller, search, window)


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


@router.serve(operations.close_run)
def close(
    backend: Service, caller: Caller, run_id: Id, request: CloseRequest | None = None
) -> Closed:
    return control.close(backend, caller, run_id, request or CloseRequest())


@router.serve(operations.finalize)
def finalize(backend: Service, caller: Caller, run_id: Id) -> RunSummary:
    return interruptions.finalize(backend, caller, run_id)
