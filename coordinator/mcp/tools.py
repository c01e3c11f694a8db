"""What all sets of tools share: who is calling, the hints, and errors that a model can act on."""

import inspect
import json
from collections.abc import Callable, Iterator
from functools import partial, wraps
from importlib.metadata import version
from typing import Annotated, Any, TypeVar, cast
from urllib.parse import unquote

from anyio.to_thread import run_sync
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import AfterValidator, ValidationError
from pydantic_core import to_jsonable_python
from starlette.requests import Request

from coordinator import tenancy
from coordinator.access.principal import Principal
from coordinator.features.hosted.driver import Driver
from wavelease.api.wire import REPO_HEADER, WORKSPACE_HEADER
from wavelease.base.text import listed, storable
from wavelease.errors import WaveleaseError, invalid_request

F = TypeVar("F", bound=Callable[..., Any])

# PostgreSQL refuses NUL even in a value that is only looked up.
Text = Annotated[str, AfterValidator(storable)]


def principal_of(request: Request) -> Principal:
    return cast(Principal, request.scope["principal"])


def driver_of(request: Request) -> Driver:
    repo, workspace = (
        storable(unquote(request.headers.get(name, ""))) for name in (REPO_HEADER, WORKSPACE_HEADER)
    )
    return Driver(principal_of(request), repo or None, workspace or None)


class _Server(MCPServer):
    parameters: dict[str, dict[str, inspect.Parameter]]

    async def call_tool(
        self, name: str, arguments: dict[str, Any], *more: Any, **named: Any
    ) -> Any:
        if name not in self.parameters:
            raise ToolError(f"There is no tool {name!r}; there are {listed(self.parameters, 30)}.")
        known = self.parameters[name]
        # The SDK would drop these without a word.
        if unknown := arguments.keys() - known.keys():
            takes = listed(known, 30) or "nothing"
            raise ToolError(f"{name} has no argument {listed(sorted(unknown))}. It takes {takes}.")
        given = {
            key: _without_blanks(value) if key == "args" else value
            for key, value in arguments.items()
            if value not in ("", None) or known[key].default is inspect.Parameter.empty
        }
        try:
            return await super().call_tool(name, given, *more, **named)
        except ToolError as error:
            if isinstance(error.__cause__, ValidationError):
                raise _for_a_model(error.__cause__) from None
            raise


class Tools:
    def __init__(
        self, name: str, instructions: str, caller: Callable[[Request], object] = principal_of
    ) -> None:
        self.server = _Server(
            name, instructions=instructions, version=version("wavelease"), log_level="WARNING"
        )
        self.server.parameters = {}
        self._caller = caller

    def reads(self, tool: F) -> F:
        return self._add(tool, read_only_hint=True, destructive_hint=False)

    def writes(self, tool: F) -> F:
        return self._add(tool, read_only_hint=False, destructive_hint=False)

    def destroys(self, tool: F) -> F:
        return self._add(tool, read_only_hint=False, destructive_hint=True)

    def _add(self, tool: F, **hints: Any) -> F:
        """A tool takes its caller first, and returns text, or anything that can be JSON.

        If it takes a model as `fields`, each field of that is an argument of its own.
        """
        own = inspect.signature(tool)
        caller, *parameters = own.parameters.values()
        model = own.parameters["fields"].annotation if "fields" in own.parameters else None
        parameters = [
            p for one in parameters for p in (_spread(model) if one.name == "fields" else [one])
        ]
        parameters = [one.replace(kind=one.KEYWORD_ONLY) for one in parameters]

        @wraps(tool)
        async def call(ctx: Context, **arguments: object) -> str:
            request = cast(Request, ctx.request_context.request)
            who = self._caller(request)
            try:
                if model:
                    arguments["fields"] = model(**{n: arguments.pop(n) for n in model.model_fields})
                bound = partial(tool, who, **arguments)
                is_async = inspect.iscoroutinefunction(tool)
                with tenancy.confined_to(principal_of(request).tenant):
                    result = await (bound() if is_async else run_sync(bound))
            except (ValidationError, WaveleaseError) as error:
                raise _for_a_model(error) from None
            if isinstance(result, str):
                return result
            return json.dumps(to_jsonable_python(result), ensure_ascii=False)

        self.server.parameters[tool.__name__] = {one.name: one for one in parameters}
        parameters.insert(0, caller.replace(name="ctx", annotation=Context))
        call.__dict__["__signature__"] = own.replace(parameters=parameters, return_annotation=str)
        call.__annotations__ = {one.name: one.annotation for one in parameters}
        self.server.add_tool(
            call,
            description=" ".join((tool.__doc__ or "").split()),
            annotations=ToolAnnotations(open_world_hint=False, **hints),
            structured_output=False,
        )
        return tool


def _spread(model: Any) -> Iterator[inspect.Parameter]:
    for name, field in model.model_fields.items():
        yield inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=inspect.Parameter.empty if field.is_required() else field.default,
            annotation=field.rebuild_annotation(),
        )


def _without_blanks(value: object) -> object:
    """Models send an empty string for what they mean to leave out."""
    if isinstance(value, dict):
        return {key: item for key, item in value.items() if item not in ("", None)}
    return value


def _for_a_model(error: ValidationError | WaveleaseError) -> ToolError:
    refusal = invalid_request(error.errors()) if isinstance(error, ValidationError) else error
    detail = f" {json.dumps({'detail': refusal.detail})}" if refusal.detail else ""
    return ToolError(storable(f"{refusal.code}: {refusal}{detail}"))
