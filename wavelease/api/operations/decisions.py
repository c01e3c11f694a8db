"""The operations that raise and answer decisions."""

from collections.abc import Sequence

from pydantic import BaseModel

from wavelease.api import directing
from wavelease.api.decisions import AnswerRequest, Decision, DecisionRequest, ListedDecision
from wavelease.api.operations.declaring import body_of, get, post
from wavelease.api.report import Page


@get("board", directing.Board)
def board(*, after: str | None = None, limit: int = 25) -> None:
    """Up to `limit` decisions, and as many open runs."""


@post("decisions", Decision, created=True)
def ask(question: str, **fields: object) -> BaseModel:
    """Raise a decision. The fields are those of `POST /decisions`, with `class_` for `class`."""
    return body_of(DecisionRequest, question=question, **fields)


@get("decisions", Page[ListedDecision])
def decisions(
    *,
    run_id: str | None = None,
    status: Sequence[str] = (),
    after: str | None = None,
    limit: int = 100,
) -> None:
    """The most urgent first. By default, those that are unanswered."""


@get("decisions/{decision_id}", Decision)
def decision(decision_id: str) -> None: ...


@post("decisions/{decision_id}/answer", Decision)
def answer(
    decision_id: str,
    option: str | None = None,
    *,
    text: str | None = None,
    amount: float | str | None = None,
    rationale: str | None = None,
) -> BaseModel:
    return body_of(AnswerRequest, option=option, text=text, amount=amount, rationale=rationale)


@post("decisions/{decision_id}/ack", Decision)
def ack(decision_id: str) -> None: ...


@post("decisions/{decision_id}/withdraw", Decision)
def withdraw(decision_id: str) -> None: ...
