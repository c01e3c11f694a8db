"""The pages of the merge queue and of initiatives, and the forms on them."""

from itertools import groupby
from typing import Literal

from fastapi import Request, Response

from coordinator import links
from coordinator.access.tokens import holder
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.features import products
from coordinator.features.delivery import queue
from coordinator.features.initiatives import control, summaries
from coordinator.inputs import Id, Service
from coordinator.paging import MAX_PAGE, Window
from coordinator.views import history
from coordinator.web.rendering import Pages, redirect, render
from coordinator.web.visitors import Form, Visitor
from wavelease.api.initiatives import OwnRequest
from wavelease.api.report import RunStatus
from wavelease.api.wire import ApproveRequest
from wavelease.errors import invalid

router = Pages()

_ALL = Window(limit=MAX_PAGE)
_ENDED = [status for status in RunStatus if status not in OPEN_RUN]


@router.get("/queue")
def merge_queue(request: Request, backend: Service, visitor: Visitor) -> Response:
    entries = queue.list_entries(backend, visitor, None, _ALL).items
    queues = groupby(entries, lambda entry: (entry.repository, entry.delivery.target))
    shown = [(*key, list(theirs)) for key, theirs in queues]
    return render(request, "queue", queues=shown, left=queue.list_departures(backend, visitor))


@router.post("/queue/approve")
def approve(backend: Service, visitor: Visitor, form: Form) -> Response:
    """Each box that is ticked is named after the decision that its row showed."""
    if not (ticked := [name for name in form if name.isidentifier() and len(name) < 50]):
        raise invalid("Tick the runs that you want to approve.")
    queue.approve(backend, visitor, ApproveRequest(decision_ids=ticked[:MAX_PAGE]))
    return redirect("/queue")


@router.get("/initiatives")
def initiatives(
    request: Request, backend: Service, visitor: Visitor, archived: bool = False
) -> Response:
    return render(
        request,
        "initiatives",
        initiatives=summaries.list_initiatives(backend, visitor, archived, _ALL).items,
        products=products.list_products(backend, visitor, None, _ALL).items,
        archived=archived,
    )


@router.get("/initiatives/{name}")
def initiative(
    request: Request, backend: Service, visitor: Visitor, name: Id, after: Id | None = None
) -> Response:
    ended = history.Search(_ENDED, initiative=name, consults=False, by_end=True)
    return render(
        request,
        "initiative",
        one=summaries.summary(backend, visitor, name),
        ended=history.list_runs(backend, visitor, ended, Window(limit=20)),
        events=summaries.latest_events(backend, visitor, name, None, Window(after, 20)),
        me=holder(visitor),
    )


@router.post("/initiatives/{name}/{verb}")
def steer(
    backend: Service,
    visitor: Visitor,
    name: Id,
    verb: Literal["pause", "resume", "complete", "archive", "restore", "own", "release"],
    _: Form,
) -> Response:
    if verb in ("archive", "restore"):
        control.archive(backend, visitor, name, hidden=verb == "archive")
    elif verb == "own":
        control.own(backend, visitor, name, OwnRequest())
    else:
        getattr(control, verb)(backend, visitor, name)
    return redirect(links.to_initiative(name))
