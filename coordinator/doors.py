"""Puts the HTTP application together from its three doors: the API, MCP and the board."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from starlette.routing import Route

from coordinator.access.rates import Rates
from coordinator.api import (
    consults,
    decisions,
    delivery,
    extraction,
    fleet,
    initiatives,
    knowledge,
    problems,
    program,
    runs,
    talking,
    telemetry,
    triggers,
    work,
)
from coordinator.api.admission import Admission
from coordinator.engine.core.backend import Backend
from coordinator.inputs import Service
from coordinator.mcp.doors import Doors
from coordinator.web import pages
from wavelease.plan.loader import Plan


class Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Add the schemas that no route's signature names."""
        document = super().openapi()
        schemas = document["components"]["schemas"]
        for model in (Plan, problems.Problem):
            schema = model.model_json_schema(ref_template="#/components/schemas/{model}")
            schemas |= schema.pop("$defs", {}) | {model.__name__: schema}
        return document


def create_app(backend: Backend) -> FastAPI:
    # The interactive pages are off because they load their scripts from another site.
    doors = Doors(backend)
    app = Api(
        title="Wavelease",
        version=version("wavelease"),
        docs_url=None,
        redoc_url=None,
        lifespan=doors.lifespan,
    )
    app.router.routes.append(Route("/mcp/{door}", doors))
    app.state.backend = backend
    app.state.rates = rates = Rates(backend.settings.rate_limit)
    app.add_middleware(Admission, backend, rates)
    problems.install(app, pages.error_page)

    @app.get("/healthz", tags=["health"])
    async def alive() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/readyz", tags=["health"], responses={"default": problems.REFUSAL})
    def ready(backend: Service) -> dict[str, str]:
        """Whether the database and Redis both answer."""
        backend.check()
        return {"status": "ok"}

    # They are tried in order, so the busiest come first.
    for module in (
        work,
        runs,
        fleet,
        talking,
        decisions,
        delivery,
        initiatives,
        consults,
        knowledge,
        telemetry,
        triggers,
        program,
        extraction,
    ):
        app.router.routes += module.router.routes
    app.router.routes += triggers.hooks.routes
    pages.install(app)

    return app
