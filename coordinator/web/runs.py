"""A run's pages, and the forms that steer it."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Depends, Query, Request, Response

from coordinator import links
from coordinator.features.delivery import control as deliveries
from coordinator.features.runs import control
from coordinator.features.status import inbox
from coordinator.features.talking import telling
from coordinator.inputs import Id, Service
from coordinator.paging import Window
from coordinator.views import board, reports
from coordinator.views.outline import outline
from coordinator.views.timeline import timeline
from coordinator.web import charts, graph
from coordinator.web.folding import Zoom
from coordinator.web.rendering import Pages, redirect, render
from coordinator.web.visitors import Form, Visitor
from wavelease.api.caveats import within
from wavelease.api.report import TaskStatus

router = Pages(prefix="/runs/{run_id}")

Number = Annotated[int, Query(ge=0, le=10**6)]
_ROWS = 100
_ROOM_FOR_CAVEATS = 4_000


def _zoom(first: Number = 0, last: Number = 10**6, page: Number = 0) -> Zoom:
    return Zoom(first, last, page)


Zoomed = Annotated[Zoom, Depends(_zoom)]


@dataclass
class _Frame:
    """What all of a run's tabs have above them."""

    request: Request
    backend: Service
    visitor: Visitor
    run_id: Id

    def render(self, tab: str, **values: object) -> Response:
        about = (self.backend, self.visitor, self.run_id)
        run, open_ = board.rollup(*about), inbox.list_decisions(*about, (), Window())
        caveats = reports.list_caveats(*about) if run.settled else []
        values["caveats"] = list(within(caveats, _ROOM_FOR_CAVEATS))
        return render(self.request, f"run_{tab}", tab=tab, run=run, decisions=open_.items, **values)


Frame = Annotated[_Frame, Depends()]


@router.get("")
def graph_tab(
    backend: Service, visitor: Visitor, run_id: Id, frame: Frame, zoom: Zoomed
) -> Response:
    picture = graph.draw(outline(backend, visitor, run_id), zoom)
    aliases = [box.node.alias for box in picture.boxes]
    tasks = reports.name_tasks(backend, visitor, run_id, aliases)
    return frame.render("graph", picture=picture, view=picture.view, tasks=tasks)


@router.get("/timeline")
def timeline_tab(
    backend: Service, visitor: Visitor, run_id: Id, frame: Frame, zoom: Zoomed
) -> Response:
    nodes, past = outline(backend, visitor, run_id), timeline(backend, visitor, run_id)
    chart = charts.phases(nodes, past, zoom)
    return frame.render("timeline", chart=chart, view=chart.view, curve=charts.spend(past))


@router.get("/tasks")
def tasks_tab(
    backend: Service,
    visitor: Visitor,
    run_id: Id,
    frame: Frame,
    status: TaskStatus | None = None,
    after: Id | None = None,
) -> Response:
    page = reports.list_tasks(
        backend, visitor, run_id, [status] if status else [], Window(after, _ROWS)
    )
    return frame.render("tasks", tasks=page, status=status)


@router.get("/events")
def events_tab(
    backend: Service, visitor: Visitor, run_id: Id, frame: Frame, after: Id | None = None
) -> Response:
    page = reports.latest_events(backend, visitor, run_id, None, Window(after, _ROWS))
    return frame.render("events", events=page, after=after)


@router.get("/delivery")
def delivery_tab(backend: Service, visitor: Visitor, run_id: Id, frame: Frame) -> Response:
    return frame.render("delivery", steps=deliveries.list_steps(backend, visitor, run_id))


@router.post("/delivery")
def look_now(backend: Service, visitor: Visitor, run_id: Id, _: Form) -> Response:
    deliveries.refresh(backend, visitor, run_id)
    return redirect(links.to_run(run_id, "delivery"))


@router.post("/retry")
def retry(backend: Service, visitor: Visitor, run_id: Id, form: Form) -> Response:
    telling.retry(backend, visitor, run_id, form.get("alias"))
    return redirect(links.to_run(run_id))


@router.post("/{verb}")
def steer(
    backend: Service,
    visitor: Visitor,
    run_id: Id,
    verb: Literal["pause", "resume", "cancel"],
    _: Form,
) -> Response:
    operations = {"pause": control.pause, "resume": control.resume, "cancel": control.cancel}
    operations[verb](backend, visitor, run_id)
    return redirect(links.to_run(run_id))
