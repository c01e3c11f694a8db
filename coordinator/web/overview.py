"""The pages that span runs: home, the fleet and history."""

import secrets
from typing import Literal

from fastapi import Request, Response

from coordinator.engine.rules.states import OPEN_RUN
from coordinator.features.status.leases import list_leases
from coordinator.inputs import Id, Service
from coordinator.paging import Window
from coordinator.views import board, history, queues
from coordinator.views.queues import list_queues
from coordinator.views.task_details import flower_url
from coordinator.web import lease_tree
from coordinator.web.rendering import Pages, render
from coordinator.web.typed import Typed
from coordinator.web.visitors import Visitor
from wavelease.api.report import RunStatus

router = Pages()

_ENDED = history.Search([status for status in RunStatus if status not in OPEN_RUN], by_end=True)
_MOST = Window(limit=500)


@router.get("/")
def home(request: Request, backend: Service, visitor: Visitor, after: Id | None = None) -> Response:
    ended = history.list_runs(backend, visitor, _ENDED, Window(limit=5))
    page = board.board(backend, visitor, window=Window(after, board.PAGE))
    places = history.recent_places(backend, visitor)
    once = secrets.token_hex(8)
    return render(request, "home", board=page, ended=ended.items, places=places, once=once)


@router.get("/fleet")
def fleet(request: Request, backend: Service, visitor: Visitor) -> Response:
    leases = list_leases(backend, visitor, _MOST)
    return render(
        request,
        "fleet",
        workers=queues.list_workers(backend, visitor, _MOST),
        queues=list_queues(backend, visitor),
        leases=leases,
        scopes=lease_tree.by_scope(leases.items),
        flower=flower_url(backend),
    )


@router.get("/history")
def past_runs(
    request: Request,
    backend: Service,
    visitor: Visitor,
    q: Typed = "",
    repo: Typed = "",
    label: Typed = "",
    status: RunStatus | Literal[""] = "",
    after: Id | None = None,
) -> Response:
    search = history.Search([status] if status else [], q, repo, label)
    return render(
        request,
        "history",
        runs=history.list_runs(backend, visitor, search, Window(after, 50)),
        asked={"q": q, "repo": repo, "status": status, "label": label},
        repositories=history.list_repositories(backend, visitor),
        statuses=list(RunStatus),
    )
