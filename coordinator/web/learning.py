"""The pages of telemetry, files and the knowledge base."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import Query, Request, Response

from coordinator.downloads import served
from coordinator.features.extraction import showing
from coordinator.features.knowledge import entries, queries, usage
from coordinator.features.telemetry import sessions, stories
from coordinator.features.telemetry.files import records as files
from coordinator.inputs import Id, Serial, Service
from coordinator.paging import Window
from coordinator.web.rendering import Pages, redirect, render
from coordinator.web.typed import Typed
from coordinator.web.visitors import Form, Visitor
from wavelease.api.knowledge import Days, Kind

router = Pages()

_PAGE = 50


@router.get("/telemetry")
def session_list(
    request: Request,
    backend: Service,
    visitor: Visitor,
    parent: Id | None = None,
    before: Annotated[float | None, Query(gt=0, lt=10**11)] = None,
) -> Response:
    since = datetime.fromtimestamp(before, UTC) if before else None
    wanted = sessions.Filter(_PAGE, parent=parent, before=since, implicit=True)
    found = sessions.list_sessions(backend, visitor, wanted)
    return render(request, "telemetry", sessions=found, parent=parent, more=len(found) == _PAGE)


@router.get("/telemetry/{session_id}")
def session_page(request: Request, backend: Service, visitor: Visitor, session_id: Id) -> Response:
    story = stories.story(backend, visitor, session_id)
    more = len(story.children) == stories.MOST_CHILDREN
    return render(request, "session", story=story, more=more)


@router.get("/files/{file_id}")
def file(backend: Service, visitor: Visitor, file_id: Serial, thumbnail: bool = False) -> Response:
    return served(files.download(backend, visitor, file_id, thumbnail))


@router.get("/knowledge")
def entry_list(
    request: Request,
    backend: Service,
    visitor: Visitor,
    q: Typed = "",
    kind: Kind | Literal[""] = "",
    after: Id | None = None,
) -> Response:
    found = queries.list_entries(
        backend, visitor, queries.Filter(q, kind or None), Window(after, _PAGE)
    )
    more = {"asked": {"q": q, "kind": kind}, "spines": showing.all_spines(backend, visitor)}
    return render(request, "knowledge", 200, entries=found, kinds=list(Kind), **more)


@router.get("/knowledge/usage")
def usage_page(request: Request, backend: Service, visitor: Visitor, days: Days = 30) -> Response:
    return render(request, "knowledge_usage", usage=usage.usage(backend, visitor, days))


@router.get("/knowledge/{entry_id}")
def entry_page(request: Request, backend: Service, visitor: Visitor, entry_id: Serial) -> Response:
    about = backend, visitor, entry_id
    return render(request, "entry", entry=queries.get(*about), beside=showing.beside(*about))


@router.post("/knowledge/{entry_id}/confirm")
def confirm(backend: Service, visitor: Visitor, entry_id: Serial, _: Form) -> Response:
    entries.confirm(backend, visitor, entry_id)
    return redirect("/knowledge")


@router.post("/knowledge/{entry_id}/remove")
def remove(backend: Service, visitor: Visitor, entry_id: Serial, _: Form) -> Response:
    entries.remove(backend, visitor, entry_id)
    return redirect("/knowledge")
