"""A decision's own page, and the forms that answer it."""

from typing import Literal

from fastapi import Request, Response
from pydantic import ValidationError

from coordinator import links
from coordinator.features.runs import answers
from coordinator.features.status import inbox
from coordinator.inputs import Id, Service
from coordinator.web import typed
from coordinator.web.rendering import Pages, redirect, render
from coordinator.web.visitors import Form, Visitor
from wavelease.api.decisions import AnswerRequest
from wavelease.errors import invalid_request

router = Pages(prefix="/decisions/{decision_id}")


@router.get("")
def decision(request: Request, backend: Service, visitor: Visitor, decision_id: Id) -> Response:
    return render(request, "decision", decision=inbox.get(backend, visitor, decision_id))


@router.post("/answer")
def answer(backend: Service, visitor: Visitor, decision_id: Id, form: Form) -> Response:
    if form.get("option") != "extend":
        form.pop("amount", None)  # The page suggests one, whichever button is then pressed.
    if "amount" in form:
        form["amount"] = typed.amount(form["amount"])
    try:
        given = AnswerRequest.model_validate(form)
    except ValidationError as error:
        raise invalid_request(error.errors()) from None
    answers.answer(backend, visitor, decision_id, given)
    return redirect(links.to_decision(decision_id))


@router.post("/{verb}")
def mark(
    backend: Service, visitor: Visitor, decision_id: Id, verb: Literal["ack", "withdraw"], _: Form
) -> Response:
    (answers.acknowledge if verb == "ack" else answers.withdraw)(backend, visitor, decision_id)
    return redirect(links.to_decision(decision_id))
