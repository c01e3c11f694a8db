"""Serves each set of tools under /mcp/, to callers that have been admitted.

The SDK takes most of a second to import, which every command on the local stack would wait for.
So a door is built when someone first comes to it.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module

import anyio
from anyio.abc import TaskGroup, TaskStatus
from anyio.to_thread import run_sync
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from coordinator.engine.core.backend import Backend
from wavelease.plan.document import MAX_BYTES

DOORS = ("coordinator", "director", "program", "telemetry", "extraction", "agent", "extractor")


class Doors:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._apps: dict[str, ASGIApp] = {}
        self._building = anyio.Lock()
        self._tasks: TaskGroup

    @asynccontextmanager
    async def lifespan(self, _: object) -> AsyncIterator[None]:
        async with anyio.create_task_group() as self._tasks:
            yield
            self._tasks.cancel_scope.cancel()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        name = scope["path_params"]["door"]
        if name not in DOORS:
            raise HTTPException(404, f"There is no /mcp/{name}; there are {', '.join(DOORS)}.")
        async with self._building:
            if name not in self._apps:
                self._apps[name] = await self._tasks.start(self._serve, name)
        await self._apps[name](scope, receive, send)

    async def _serve(self, name: str, *, task_status: TaskStatus[ASGIApp]) -> None:
        module = await run_sync(import_module, f"coordinator.mcp.{name}")
        from mcp.server.transport_security import TransportSecuritySettings

        server = module.create(self._backend)
        app = server.streamable_http_app(
            streamable_http_path=f"/mcp/{name}",
            stateless_http=True,  # So that any replica can take any request.
            json_response=True,
            json_cancel_on_disconnect=True,
            max_request_body_size=MAX_BYTES,
            # A page that rebinds a name to this address still has no token.
            transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        )
        async with server.session_manager.run():
            task_status.started(app)
            await anyio.sleep_forever()
