"""Adds the board to the application, and shows errors as pages."""

from http import HTTPStatus
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.staticfiles import StaticFiles

from coordinator.links import with_query
from coordinator.web import (
    consults,
    decisions,
    delivery,
    learning,
    overview,
    reviews,
    runs,
    sign_in,
    spend,
    starting,
    tasks,
    triggers,
)
from coordinator.web.rendering import redirect, render
from coordinator.web.visitors import Unconfirmed
from wavelease.errors import Code, WaveleaseError

ROUTERS = [
    module.router
    for module in (
        sign_in,
        overview,
        starting,
        decisions,
        reviews,
        tasks,
        runs,
        spend,
        triggers,
        consults,
        delivery,
        learning,
    )
]
_FOR_PROGRAMS = ("/api/", "/mcp/", "/hooks/", "/healthz", "/readyz", "/openapi.json")


class _Static(StaticFiles):
    def file_response(self, *args: Any, **more: Any) -> Response:
        response = super().file_response(*args, **more)
        response.headers["cache-control"] = "no-cache"  # Or an upgrade would meet old scripts.
        return response


def install(app: FastAPI) -> None:
    for router in ROUTERS:
        app.router.routes += router.routes
    app.mount("/static", _Static(directory=Path(__file__).with_name("static")))

    @app.exception_handler(Unconfirmed)
    def ask_first(request: Request, asked: Unconfirmed) -> Response:
        path = request.scope["raw_path"].decode("latin-1")
        return render(request, "confirm", asked=asked, path=path)


def error_page(request: Request, error: WaveleaseError, status: int) -> Response | None:
    """None if the path is not the board's."""
    if request.scope["path"].startswith(_FOR_PROGRAMS):
        return None
    if error.code == Code.UNAUTHENTICATED:
        path, query = (
            request.scope[part].decode("latin-1") for part in ("raw_path", "query_string")
        )
        here = f"{path}?{query}" if query else path
        come_back = request.method == "GET" and here != "/"
        return redirect(with_query("/sign-in", next=here if come_back else None))
    return render(request, "error", status, heading=HTTPStatus(status).phrase, message=str(error))
