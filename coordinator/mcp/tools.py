"""What all sets of tools share: who is calling, the hints, and errors that a model can act on."""

import inspect
import json
from collections.abc import Callable
from functools import partial, wraps
from importlib.metadata import version
from typing import Any, TypeVar

from anyio.to_thread import run_sync
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from coordinator.access.principal import Principal
from wavelease.errors import WaveleaseError, invalid_request

F = TypeVar("F", bound=Callable[..., Any])


class Tools:
    def __init__(self, name: str, instructions: str) -> None:
        self.server = MCPServer(
            name, instructions=instructions, version=version("wavelease"), log_level="WARNING"
        )

    def reads(self, tool: F) -> F:
        return self._add(tool, read_only_hint=True)

    def writes(self, tool: F) -> F:
        return self._add(tool, read_only_hint=False, destructive_hint=False)

    def destroys(self, tool: F) -> F:
        return self._add(tool, read_only_hint=False, destructive_hint=True)

    def _add(self, tool: F, **hints: Any) -> F:
        """A tool takes its caller first, and returns text, or anything that can be JSON."""

        @wraps(tool)
        async def call(context: Context, **arguments: object) -> str:
            # Models send an empty string for what they mean to leave out.
            given = {
                name: None if value == "" and optional(name) else value
                for name, value in arguments.items()
            }
            bound = partial(tool, _caller(context), **given)
            try:
                result = await (bound() if inspect.iscoroutinefunction(tool) else run_sync(bound))
            except (ValidationError, WaveleaseError) as error:
                raise _for_a_model(error) from None
            if isinstance(result, str):
                return result
            return json.dumps(to_jsonable_python(result), ensure_ascii=False)

        def optional(name: str) -> bool:
            return own.parameters[name].default is None

        own = inspect.signature(tool)
        caller, *parameters = own.parameters.values()
        parameters.insert(0, caller.replace(name="context", annotation=Context))
        call.__dict__["__signature__"] = own.replace(parameters=parameters, return_annotation=str)
        call.__annotations__ = {one.name: one.annotation for one in parameters}
        self.server.add_tool(
            call,
            description=" ".join((tool.__doc__ or "").split()),
            annotations=ToolAnnotations(open_world_hint=False, **hints),
            structured_output=False,
        )
        return tool


def _caller(context: Context) -> Principal:
    request: Any = context.request_context.request
    principal: Principal = request.scope["principal"]
    return principal


def _for_a_model(error: ValidationError | WaveleaseError) -> ToolError:
    refusal = invalid_request(error.errors()) if isinstance(error, ValidationError) else error
    detail = f" {json.dumps(refusal.detail)}" if refusal.detail else ""
    return ToolError(f"{refusal.code}: {refusal}{detail}")
