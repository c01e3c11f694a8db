"""Serves a coordinator's MCP tools on standard input and output."""

import json
import re
import secrets
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import anyio
import httpx2
from anyio.to_thread import run_sync
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from wavelease.api.operations import extraction, fleet, runs
from wavelease.api.wire import ATTEMPT_TOKEN_PREFIX, REPO_HEADER, SESSION_HEADER, WORKSPACE_HEADER
from wavelease.client import sources, uploads
from wavelease.client.connection import Connection
from wavelease.client.transport import Transport, is_loopback
from wavelease.errors import Code, WaveleaseError
from wavelease.git import repository
from wavelease.git.git import Git

T = TypeVar("T")

_KINDS = {
    "coordinator": "service",
    "director": "director",
    "extraction": "service",
    "program": "service",
    "telemetry": "service",
}
# The argument in which each of these tools takes the content of its `file_path`.
_UPLOADS = {
    "log_screenshot": "content",
    "log_artifact": "content",
    "log_walkthrough_screenshot": "image_data",
}
_RUN_ID = re.compile(r'"run(?:_i|I)d": ("(?:[^"\\]|\\.)*")')
_MOST_FOLLOWED = 50
# A wait for a path may take ten minutes.
_TIMEOUT = httpx2.Timeout(660, connect=5)


def serve(role: str, folder: Path) -> None:
    connection = Connection(None, None)
    try:
        anyio.run(Bridge(connection, role, folder).run)
    finally:
        connection.close()


class Bridge:
    def __init__(self, connection: Connection, role: str, folder: Path) -> None:
        self._connection = connection
        self._role = role
        self._folder = folder
        self._url, own_token = connection.open()
        if role != "telemetry":
            connection.work_on()  # The policy worker, which makes answers take effect.
        exchange = Transport(self._url, own_token)
        # From here on, nothing is done with the person's own token.
        is_attempts = role == "telemetry" and (own_token or "").startswith(ATTEMPT_TOKEN_PREFIX)
        self._token = (
            own_token if is_attempts else exchange.send(fleet.role_token(_KINDS[role])).token
        )
        exchange.close()
        local = is_loopback(self._url)
        headers = {"authorization": f"Bearer {self._token}", **_place(folder, sees_our_files=local)}
        headers[SESSION_HEADER] = secrets.token_hex(8)
        self._http = httpx2.AsyncClient(headers=headers, timeout=_TIMEOUT, trust_env=not local)

    async def run(self) -> None:
        async with self._http:
            async with self._upstream() as client:
                server = self._server(client.instructions)
            async with stdio_server() as (reading, writing):
                await server.run(reading, writing, server.create_initialization_options())

    def _server(self, instructions: str | None) -> Server[None]:
        return Server[None](
            f"wavelease-{self._role}",
            version=version("wavelease"),
            instructions=instructions,
            on_list_tools=self._passed_on(lambda client, _: client.list_tools()),
            on_list_prompts=self._passed_on(lambda client, _: client.list_prompts()),
            on_get_prompt=self._passed_on(lambda client, p: client.get_prompt(p.name, p.arguments)),
            on_list_resources=self._passed_on(lambda client, _: client.list_resources()),
            on_read_resource=self._passed_on(lambda client, p: client.read_resource(p.uri)),
            on_call_tool=self._call_tool,
        )

    def _passed_on(
        self, call: Callable[[Client, Any], Awaitable[T]]
    ) -> Callable[[object, Any], Awaitable[T]]:
        async def handle(_: object, params: Any) -> T:
            try:
                async with self._upstream() as client:
                    return await call(client, params)
            except ExceptionGroup as group:
                raise _cause(group) from None

        return handle

    async def _call_tool(
        self, _: object, call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            arguments = await run_sync(self._with_file, call.name, call.arguments or {})
        except WaveleaseError as refusal:
            return _failure(f"{refusal.code}: {refusal}")
        try:
            result = await self._passed_on(lambda c, _: c.call_tool(call.name, arguments))(_, call)
            is_for_workers = arguments.get("dispatch") == "fleet" or arguments.get("op") == "start"
            if (is_for_workers or self._role == "program") and not result.is_error:
                await run_sync(self._start_workers, result)
        except Exception as error:  # noqa: BLE001  # Only as a result does it reach the model.
            return _failure(f"The call to {self._url} failed: {await run_sync(self._why, error)}")
        return result

    def _with_file(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """The server is elsewhere, and must read no path that a caller names."""
        if tool == "create_extraction_graph":
            return self._with_sources(arguments)
        into, path = _UPLOADS.get(tool), arguments.get("file_path")
        if not (into and path and isinstance(path, str)) or arguments.get(into):
            return arguments
        content = uploads.encoded(uploads.read(self._file(path)))
        # To the server, an empty string means that an argument was left out.
        return arguments | {into: content or "data:,"}

    def _with_sources(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if isinstance(name := arguments.get("schema"), str):
            own = sources.schema(name, self._folder)
            arguments = arguments | {"schema": own.model_dump(exclude_none=True)}
        with closing(Transport(self._url, self._token)) as api:
            for one in given if isinstance(given := arguments.get("sources"), list) else ():
                if isinstance(one, dict) and (path := one.pop("path", None)):
                    sent = extraction.store_document(sources.read(self._file(str(path))), str(path))
                    one["content_hash"] = api.send(sent).content_hash
        return arguments

    def _file(self, path: str) -> Path:
        return Path.home() / path[2:] if path.startswith("~/") else self._folder / path

    def _upstream(self) -> Client:
        """One for each call. The server keeps no session, so its restarts go unnoticed."""
        address = f"{self._url.strip().rstrip('/')}/mcp/{self._role}"
        return Client(streamable_http_client(address, http_client=self._http))

    def _start_workers(self, result: types.CallToolResult) -> None:
        """On the local stack, for the runs that a reply names."""
        (reply,) = (one.text for one in result.content if isinstance(one, types.TextContent))
        named = dict.fromkeys(
            map(json.loads, _RUN_ID.findall(reply)) if self._connection.stack else ()
        )
        api, found = Transport(self._url, self._token), []
        try:
            for run_id in list(named)[:_MOST_FOLLOWED]:
                with suppress(WaveleaseError):  # It has been removed.
                    found.append(api.send(runs.summary(run_id)))
            # One that waits for an approval goes on when that is given, with no call of ours.
            waiting = {"settled": False}
            self._connection.work_on(
                *(one.model_copy(update=waiting) for one in found if not one.ended_at)
            )
        finally:
            api.close()

    def _why(self, error: Exception) -> str:
        """The API says better than the SDK that a token was revoked, or the server is away."""
        api = Transport(self._url, self._token)
        try:
            api.send(runs.runs(limit=1))
        except WaveleaseError as refusal:
            if refusal.code != Code.FORBIDDEN:
                return str(refusal)
        finally:
            api.close()
        return f"{error!r}. It may have taken effect; check before you repeat it."


def _place(folder: Path, sees_our_files: bool) -> dict[str, str]:
    """The headers that say where the editor works, in terms that the coordinator can use."""
    top = Git(folder).maybe("rev-parse", "--show-toplevel")
    repo = top if sees_our_files or top is None else repository.origin_url(top)
    if repo:
        return {REPO_HEADER: quote(repo, errors="replace")}
    return {WORKSPACE_HEADER: quote((top or str(folder))[-200:], errors="replace")}


def _failure(words: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=words)], is_error=True)


def _cause(error: Exception) -> Exception:
    return _cause(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error
