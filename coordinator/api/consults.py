"""Routes for consults, staged actions and the backlog."""

from fastapi import APIRouter

from coordinator.features.consults import asking, log, staging
from coordinator.features.initiatives import backlog_editing
from coordinator.inputs import Caller, Id, Paged, Service
from wavelease.api.actions import (
    Action,
    BacklogTask,
    StageRequest,
    TaskChange,
    TaskFields,
    TaskNumber,
)
from wavelease.api.consults import Consult, ConsultRequest, ConsultSpend, LoggedConsult, Order
from wavelease.api.report import Page

router = APIRouter(tags=["consults"])


@router.post("/initiatives/{name}/consults", status_code=201)
def consult(backend: Service, caller: Caller, name: Id, request: ConsultRequest) -> Consult:
    """It is answered when its run, which has the same id, has ended."""
    return asking.ask(backend, caller, name, request)


@router.get("/initiatives/{name}/consults")
def consult_log(
    backend: Service, caller: Caller, name: Id, window: Paged, sort: Order = "recency"
) -> Page[LoggedConsult]:
    return log.entries(backend, caller, name, sort, window)


@router.get("/initiatives/{name}/spend")
def consult_spend(backend: Service, caller: Caller, name: Id) -> ConsultSpend:
    return log.spend(backend, caller, name)


@router.get("/consults/{consult_id}")
def get_consult(backend: Service, caller: Caller, consult_id: Id) -> Consult:
    return log.get(backend, caller, consult_id)


@router.post("/actions", status_code=201)
def stage_action(backend: Service, caller: Caller, request: StageRequest) -> Action:
    return staging.stage(backend, caller, request)


@router.get("/initiatives/{name}/actions")
def pending_actions(
    backend: Service, caller: Caller, name: Id, window: Paged, task: TaskNumber | None = None
) -> Page[Action]:
    """Those that are open or executing. Empty for someone who is not a member."""
    return staging.pending(backend, caller, name, task, window)


@router.get("/actions/{action_id}")
def get_action(backend: Service, caller: Caller, action_id: Id) -> Action:
    return staging.get(backend, caller, action_id)


@router.post("/actions/{action_id}/execute")
def execute_action(backend: Service, caller: Caller, action_id: Id) -> Action:
    return staging.answer(backend, caller, action_id, execute=True)


@router.post("/actions/{action_id}/cancel")
def cancel_action(backend: Service, caller: Caller, action_id: Id) -> Action:
    return staging.answer(backend, caller, action_id, execute=False)


@router.post("/initiatives/{name}/backlog", status_code=201)
def add_to_backlog(backend: Service, caller: Caller, name: Id, request: TaskFields) -> BacklogTask:
    return backlog_editing.add(backend, caller, name, request)


@router.get("/initiatives/{name}/backlog")
def list_backlog(
    backend: Service, caller: Caller, name: Id, window: Paged, everything: bool = False
) -> Page[BacklogTask]:
    """The most urgent first. With `everything`, those too that have ended or are in a run."""
    return backlog_editing.list_tasks(backend, caller, name, everything, window)


@router.get("/initiatives/{name}/backlog/{number}")
def get_backlog_task(backend: Service, caller: Caller, name: Id, number: TaskNumber) -> BacklogTask:
    return backlog_editing.get(backend, caller, name, number)


@router.patch("/initiatives/{name}/backlog/{number}")
def change_backlog_task(
    backend: Service, caller: Caller, name: Id, number: TaskNumber, request: TaskChange
) -> BacklogTask:
    return backlog_editing.amend(backend, caller, name, number, request)
