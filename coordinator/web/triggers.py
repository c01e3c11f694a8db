"""The pages of triggers, and the forms on them."""

from typing import Literal

from fastapi import Request, Response

from coordinator import links
from coordinator.features.triggers import control
from coordinator.inputs import Id, Service
from coordinator.paging import Window
from coordinator.web.rendering import Pages, redirect, render
from coordinator.web.visitors import Form, Visitor
from wavelease.api.operations.declaring import body_of
from wavelease.api.triggers import FireRequest

router = Pages(prefix="/triggers")


@router.get("")
def trigger_list(
    request: Request, backend: Service, visitor: Visitor, after: Id | None = None
) -> Response:
    return render(request, "triggers", found=control.list_triggers(backend, visitor, Window(after)))


@router.get("/{name}")
def trigger_page(request: Request, backend: Service, visitor: Visitor, name: Id) -> Response:
    one, offer = control.show(backend, visitor, name), control.offer(backend, visitor, name)
    return render(request, "trigger", one=one, may=offer)


@router.post("/{name}/fire")
def fire(backend: Service, visitor: Visitor, name: Id, form: Form) -> Response:
    inputs = {key.removeprefix("input_"): form[key] for key in form if key.startswith("input_")}
    fired = control.fire(backend, visitor, name, body_of(FireRequest, inputs=inputs))
    return redirect(links.to_run(fired.run_id or ""))


@router.post("/{name}/{verb}")
def steer(
    backend: Service, visitor: Visitor, name: Id, verb: Literal["pause", "resume"], _: Form
) -> Response:
    (control.pause if verb == "pause" else control.resume)(backend, visitor, name)
    return redirect(f"/triggers/{name}")
