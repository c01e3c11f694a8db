"""The MCP SDK's own client, on each transport, for tests that are not async."""

import itertools
import json
from contextlib import ExitStack, asynccontextmanager
from urllib.parse import quote

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.support.fleet import WAVELEASE
from wavelease.api.wire import REPO_HEADER


class Refused(Exception):
    """A tool's error, as the model would read it."""


@asynccontextmanager
async def over_http(role, token, ports, repo=None):
    """Each HTTP request goes to the next of the ports."""
    turns = itertools.cycle(ports)

    async def balance(request):
        request.url = request.url.copy_with(port=next(turns))

    headers = {"authorization": f"Bearer {token}"}
    headers |= {REPO_HEADER: quote(str(repo))} if repo else {}
    options = {"event_hooks": {"request": [balance]}, "timeout": 120, "trust_env": False}
    async with httpx2.AsyncClient(headers=headers, **options) as http:
        url = f"http://127.0.0.1:{ports[0]}/mcp/{role}"
        async with Client(streamable_http_client(url, http_client=http)) as client:
            yield client


def over_stdio(role, env, folder):
    return Client(
        StdioServerParameters(command=WAVELEASE, args=["mcp", role], env=env, cwd=str(folder))
    )


class Door:
    """`door.get_report(run_id=...)` calls that tool."""

    def __init__(self, connecting):
        self._open = ExitStack()
        self._portal = self._open.enter_context(start_blocking_portal())
        self._client = self._open.enter_context(self._portal.wrap_async_context_manager(connecting))
        self.heard = ""

    def sdk(self, method, *args):
        return self._portal.call(getattr(self._client, method), *args)

    def __getattr__(self, tool):
        return lambda **arguments: self._read(self.sdk("call_tool", tool, arguments))

    def begin(self, tool, **arguments):
        """Returns a function that waits for the reply."""
        call = self._portal.start_task_soon(self._client.call_tool, tool, arguments)
        return lambda: self._read(call.result())

    def _read(self, result):
        (text,) = (one.text for one in result.content)
        self.heard += text
        if result.is_error:
            raise Refused(text)
        return json.loads(text) if text[:1] and text[0] in "[{" else text

    def close(self):
        self._open.close()


def node(alias, agent="engineer", after=(), **fields):
    """By default an engineer writes the path that is its alias."""
    writes = {"writes": [alias]} if agent == "engineer" else {}
    task = {"alias": alias, "agent": agent, "description": f"Do {alias}.", "depends_on": [*after]}
    return task | writes | fields


def ids(created):
    return {one["alias"]: one["task_id"] for one in created["graph"]}


def do(door, task_id, result="done", **more):
    assert door.claim_task(task_id=task_id, run_id=more.get("run_id"))["status"] == "running"
    return door.submit_result(task_id=task_id, result=result, **more)
