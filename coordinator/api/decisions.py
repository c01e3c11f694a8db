"""Routes for those who direct runs: the board and its decisions."""

from typing import Annotated

from fastapi import Query

from coordinator.api.binding import Routes
from coordinator.engine.decisions import asking, inbox
from coordinator.inputs import Caller, Id, Paged, Service
from coordinator.views import board
from wavelease.api.decisions import (
    AnswerRequest,
    Decision,
    DecisionRequest,
    DecisionStatus,
    ListedDecision,
)
from wavelease.api.directing import Board
from wavelease.api.operations import decisions as operations
from wavelease.api.report import Page

router = Routes(tags=["decisions"])


@router.serve(operations.board)
def get_board(backend: Service, caller: Caller) -> Board:
    return board.board(backend, caller)


@router.serve(operations.ask)
def ask(backend: Service, caller: Caller, request: DecisionRequest) -> Decision:
    return asking.ask(backend, caller, request)


@router.serve(operations.decisions)
def list_decisions(
    backend: Service,
    caller: Caller,
    window: Paged,
    run_id: Id | None = None,
    status: Annotated[list[DecisionStatus] | None, Query()] = None,
) -> Page[ListedDecision]:
    return inbox.list_decisions(backend, caller, run_id, status or (), window)


@router.serve(operations.decision)
def get_decision(backend: Service, caller: Caller, decision_id: Id) -> Decision:
    return inbox.get(backend, caller, decision_id)


@router.serve(operations.answer)
def answer(backend: Service, caller: Caller, decision_id: Id, request: AnswerRequest) -> Decision:
    return inbox.answer(backend, caller, decision_id, request)


@router.serve(operations.ack)
def acknowledge(backend: Service, caller: Caller, decision_id: Id) -> Decision:
    return inbox.acknowledge(backend, caller, decision_id)


@router.serve(operations.withdraw)
def withdraw(backend: Service, caller: Caller, decision_id: Id) -> Decision:
    return inbox.withdraw(backend, caller, decision_id)
