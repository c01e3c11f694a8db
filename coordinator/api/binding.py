"""Binds an operation to the function that carries it out."""

from collections.abc import Awaitable, Callable, Sequence
from inspect import Parameter, cleandoc, iscoroutinefunction, signature
from typing import Annotated, Any, TypeVar, get_origin

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from coordinator.api.problems import REFUSAL
from coordinator.inputs import Caller, Id, Paged, Serial, Service
from wavelease.api.operations.declaring import Operation

M = TypeVar("M", bound=BaseModel)
Handler = Callable[..., M | Response | Awaitable[M | Response]]

_BY_NAME = {"backend": Service, "principal": Caller, "window": Paged}
_BY_TYPE: dict[object, object] = {int: Serial, str: Id, str | None: Id | None}


class Routes(APIRouter):
    """They are whole as they stand. `include_router` would prepare each for a second time."""

    def __init__(self, tags: Sequence[str] = (), prefix: str = "/api/v1") -> None:
        super().__init__(prefix=prefix, tags=list(tags), responses={"default": REFUSAL})

    def bind(self, operation: Operation[..., M], handler: Handler[M], **options: Any) -> None:
        """The handler's parameters are the request's. The type checker holds it to the reply."""

        def blocking(**given: object) -> object:
            return handler(**given)

        async def awaiting(**given: object) -> object:
            return await handler(**given)  # type: ignore[misc]

        route, own = awaiting if iscoroutinefunction(handler) else blocking, signature(handler)
        parameters = [_from_the_request(one, operation) for one in own.parameters.values()]
        route.__dict__["__signature__"] = own.replace(parameters=parameters)
        where: dict[str, Any] = {
            "name": operation.describe.__name__,
            "description": cleandoc(operation.describe.__doc__ or ""),
            "methods": [operation.method],
            "status_code": 201 if operation.created else None,
        }
        self.add_api_route(f"/{operation.path}", route, **where | options)

    def serve(self, operation: Operation[..., M], **options: Any) -> Callable[[Handler[M]], None]:
        """For a route that has something to do itself."""
        return lambda route: self.bind(operation, route, name=route.__name__, **options)


def _from_the_request(parameter: Parameter, operation: Operation[..., M]) -> Parameter:
    """What a caller may leave out has the default that the operation declares."""
    kind, default = parameter.annotation, parameter.default
    if declared := signature(operation.describe).parameters.get(parameter.name):
        default = declared.default if default is Parameter.empty else default
    if get_origin(kind) is Sequence:
        kind = Annotated[kind, Query()]
    kind = _BY_NAME.get(parameter.name) or _BY_TYPE.get(kind, kind)
    return Parameter(parameter.name, Parameter.KEYWORD_ONLY, default=default, annotation=kind)
