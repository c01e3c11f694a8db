"""What routes are given: the backend, the caller and the page that it wants."""

from typing import Annotated

from fastapi import Depends, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import Field

from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.paging import MAX_PAGE, Window

# PostgreSQL refuses NUL even in a value that is only looked up.
Id = Annotated[str, Field(max_length=400, pattern=r"^[^\x00]+$")]
Serial = Annotated[int, Field(ge=0, le=10**12)]


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


Service = Annotated[Backend, Depends(_backend)]
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def _caller(request: Request, _: Bearer) -> Principal:
    """`Admission` has found it. `Bearer` is named so that OpenAPI tells of the token."""
    principal: Principal = request.scope["principal"]
    return principal


async def _window(
    after: Id | None = None, limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100
) -> Window:
    return Window(after, limit)


Caller = Annotated[Principal, Depends(_caller)]
Paged = Annotated[Window, Depends(_window)]
