"""An initiative's chat, its consult log and its backlog."""

from fastapi import Request, Response

from coordinator import links
from coordinator.access.tokens import holder
from coordinator.features.assignments import threads
from coordinator.features.consults import asking, log, staging
from coordinator.features.initiatives import backlog_editing, summaries
from coordinator.inputs import Id, Service
from coordinator.paging import MAX_PAGE, Window
from coordinator.web.rendering import Pages, redirect, render
from coordinator.web.visitors import Form, Visitor
from wavelease.api.actions import CommentRequest, StageRequest, TaskNumber
from wavelease.api.consults import ConsultRequest, Order
from wavelease.api.operations.declaring import body_of
from wavelease.api.report import Page

router = Pages(prefix="/initiatives/{name}")

_ALL = Window(limit=MAX_PAGE)


@router.get("/consults")
def chat(
    request: Request,
    backend: Service,
    visitor: Visitor,
    name: Id,
    sort: Order = "recency",
    after: Id | None = None,
) -> Response:
    page = log.entries(backend, visitor, name, sort, Window(after, 10))
    pending = staging.pending(backend, visitor, name, None, _ALL).items
    return render(
        request,
        "consults",
        name=name,
        sort=sort,
        page=page,
        consults=[c if c.masked else log.get(backend, visitor, c.consult_id) for c in page.items],
        pending={one.action_id: one for one in pending},
        spend=log.spend(backend, visitor, name),
        initiative=summaries.summary(backend, visitor, name),
    )


@router.post("/consults")
def ask(backend: Service, visitor: Visitor, name: Id, form: Form) -> Response:
    asking.ask(backend, visitor, name, body_of(ConsultRequest, question=form.get("question", "")))
    return redirect(links.to_initiative(name, "consults"))


@router.post("/stage")
def stage(backend: Service, visitor: Visitor, name: Id, form: Form) -> Response:
    staging.stage(
        backend,
        visitor,
        body_of(StageRequest, consult_id=form.get("consult_id"), index=form.get("index")),
    )
    return redirect(links.to_initiative(name, "consults"))


@router.post("/actions")
def answer(backend: Service, visitor: Visitor, name: Id, form: Form) -> Response:
    staging.answer(backend, visitor, form.get("action_id", ""), execute="execute" in form)
    return redirect(links.to_initiative(name, "consults"))


@router.get("/backlog")
def backlog(
    request: Request,
    backend: Service,
    visitor: Visitor,
    name: Id,
    task: TaskNumber | None = None,
    after: Id | None = None,
) -> Response:
    """`after` pages through the tasks, or through one task's events."""
    about, window = (backend, visitor, name), Window(after)
    return render(
        request,
        "backlog",
        name=name,
        task=task,
        tasks=Page(items=[backlog_editing.get(*about, task)], next=None)
        if task
        else backlog_editing.list_tasks(*about, True, window),
        pending=staging.pending(*about, task, _ALL).items,
        events=summaries.latest_events(*about, task, window) if task else None,
        comments=threads.list_comments(*about, task, _ALL).items if task else [],
        is_member=holder(visitor) in summaries.summary(*about).members,
    )


@router.post("/backlog/{number}")
def comment(
    backend: Service, visitor: Visitor, name: Id, number: TaskNumber, form: Form
) -> Response:
    threads.add(backend, visitor, name, number, body_of(CommentRequest, text=form.get("text", "")))
    return redirect(links.to_source(name, f"task:{number}"))
