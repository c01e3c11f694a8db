"""Routes for consults, staged actions and the backlog."""

from coordinator.api.binding import Routes
from coordinator.features.assignments import starting, threads
from coordinator.features.consults import asking, log, staging
from coordinator.features.initiatives import backlog_editing
from coordinator.inputs import Caller, Id, Service
from wavelease.api.actions import (
    Action,
)
from wavelease.api.operations import consults as operations

router = Routes(tags=["consults"])

router.bind(operations.consult, asking.ask)
router.bind(operations.consult_spend, log.spend)
router.bind(operations.consultation, log.get, name="get_consult")
router.bind(operations.stage_action, staging.stage)
router.bind(operations.pending_actions, staging.pending)
router.bind(operations.action, staging.get, name="get_action")
router.bind(operations.add_to_backlog, starting.add)
router.bind(operations.backlog, backlog_editing.list_tasks, name="list_backlog")
router.bind(operations.backlog_task, backlog_editing.get, name="get_backlog_task")
router.bind(operations.change_backlog_task, starting.amend)
router.bind(operations.comment_on_backlog_task, threads.add)
router.bind(operations.backlog_comments, threads.list_comments, name="list_backlog_comments")
router.bind(operations.consults, log.entries, name="consult_log")


@router.serve(operations.execute_action)
def execute_action(backend: Service, caller: Caller, action_id: Id) -> Action:
    return staging.answer(backend, caller, action_id, execute=True)


@router.serve(operations.cancel_action)
def cancel_action(backend: Service, caller: Caller, action_id: Id) -> Action:
    return staging.answer(backend, caller, action_id, execute=False)
