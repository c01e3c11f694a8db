"""Adds the board to the application, and shows errors as pages."""

from http import HTTPStatus
from pathlib import Path

from fastapi import FastAPI, Request, Response
from starlette.staticfiles import StaticFiles

from coordinator.links import with_query
from coordinator.web import consults, decisions, delivery, learning, overview, runs, sign_in, tasks
from coordinator.web.rendering import redirect, render
from wavelease.errors import Code, WaveleaseError

ROUTERS = [
    module.router
    for module in (sign_in, overview, decisions, runs, tasks, consults, delivery, learning)
]
_FOR_PROGRAMS = ("/api/", "/mcp/", "/hooks/", "/healthz", "/readyz", "/openapi.json")


def install(app: FastAPI) -> None:
    for router in ROUTERS:
        app.include_router(router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))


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
