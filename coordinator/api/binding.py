"""Binds a route to the operation that it serves."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from fastapi import APIRouter, Response
from pydantic import BaseModel

from wavelease.api.operations.declaring import Operation

M = TypeVar("M", bound=BaseModel)


class Routes(APIRouter):
    def serve(
        self, operation: Operation[..., M], **options: Any
    ) -> Callable[[Callable[..., M | Awaitable[M] | Response]], object]:
        """The type checker holds the route to what the operation returns."""

        def bind(route: Callable[..., object]) -> object:
            route.__doc__ = route.__doc__ or operation.describe.__doc__
            where: dict[str, Any] = {
                "methods": [operation.method],
                "status_code": 201 if operation.created else None,
            }
            return self.api_route(f"/{operation.path}", **where, **options)(route)

        return bind
