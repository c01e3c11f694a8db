"""Routes for consults, staged actions and the backlog."""

from coordinator.api.binding import Routes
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
from wavelease.api.operations import consults as operations
from wavelease.api.report import Page

router = Routes(tags=["consults"])


@router.serve(operations.consult)
def consult(backend: Service, caller: Caller, name: Id, request: ConsultRequest) -> Consult:
    """It is answered when its run, which has the same id, has ended."""
    return asking.ask(backend, caller, name, request)


@router.serve(operations.consults)
def consult_log(
    backend: Service, caller: Caller, name: Id, window: Paged, sort: Order = "recency"
) -> Page[LoggedConsult]:
    return log.entries(backend, caller, name, sort, window)


@router.serve(operations.consult_spend)
def consult_spend(backend: Service, caller: Caller, name: Id) -> ConsultSpend:
    return log.spend(backend, caller, name)


@router.serve(operations.consultation)
def get_consult(backend: Service, caller: Caller, consult_id: Id) -> Consult:
    return log.get(backend, caller, consult_id)


@router.serve(operations.stage_action)
def stage_action(backend: Service, caller: Caller, request: StageRequest) -> Action:
    return staging.stage(backend, caller, request)


@router.serve(operations.pending_actions)
def pending_actions(
    backend: Service, caller: Caller, name: Id, window: Paged, task: TaskNumber | None = None
) -> Page[Action]:
    return staging.pending(backend, caller, name, task, window)


@router.serve(operations.action)
def get_action(backend: Service, caller: Caller, action_id: Id) -> Action:
    return staging.get(backend, caller, action_id)


@router.serve(operations.execute_action)
def execute_action(backend: Service, caller: Caller, action_id: Id) -> Action:
    return staging.answer(backend, caller, action_id, execute=True)


@router.serve(operations.cancel_action)
def cancel_action(backend: Service, caller: Caller, action_id: Id) -> Action:
    return staging.answer(backend, caller, action_id, execute=False)


@router.serve(operations.add_to_backlog)
def add_to_backlog(backend: Service, caller: Caller, name: Id, request: TaskFields) -> BacklogTask:
    return backlog_editing.add(backend, caller, name, request)


@router.serve(operations.backlog)
def list_backlog(
    backend: Service, caller: Caller, name: Id, window: Paged, everything: bool = False
) -> Page[BacklogTask]:
    return backlog_editing.list_tasks(backend, caller, name, everything, window)


@router.serve(operations.backlog_task)
def get_backlog_task(backend: Service, caller: Caller, name: Id, number: TaskNumber) -> BacklogTask:
    return backlog_editing.get(backend, caller, name, number)


@router.serve(operations.change_backlog_task)
def change_backlog_task(
    backend: Service, caller: Caller, name: Id, number: TaskNumber, request: TaskChange
) -> BacklogTask:
    return backlog_editing.amend(backend, caller, name, number, request)
