"""Routes for those who direct runs: the board and its decisions."""

from typing import Annotated

from fastapi import Query

from coordinator.api.binding import Routes
from coordinator.features.runs import answers
from coordinator.features.status import inbox
from coordinator.inputs import Caller, Id, Paged, Service
from coordinator.paging import MAX_PAGE, Window
from coordinator.views import board
from wavelease.api.decisions import (
    DecisionStatus,
    ListedDecision,
)
from wavelease.api.directing import Board
from wavelease.api.operations import decisions as operations
from wavelease.api.report import Page

router = Routes(tags=["decisions"])

router.bind(operations.ask, answers.ask)
router.bind(operations.decision, inbox.get, name="get_decision")
router.bind(operations.answer, answers.answer)
router.bind(operations.ack, answers.acknowledge, name="acknowledge")
router.bind(operations.withdraw, answers.withdraw)


@router.serve(operations.board)
def get_board(
    backend: Service,
    caller: Caller,
    after: Id | None = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = board.PAGE,
) -> Board:
    return board.board(backend, caller, window=Window(after, limit))


@router.serve(operations.decisions)
def list_decisions(
    backend: Service,
    caller: Caller,
    window: Paged,
    run_id: Id | None = None,
    status: Annotated[list[DecisionStatus] | None, Query()] = None,
) -> Page[ListedDecision]:
    return inbox.list_decisions(backend, caller, run_id, status or (), window)
