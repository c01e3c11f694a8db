"""Gives one prompt to an ACP agent, and prints what happens as JSON lines.

It is a program of its own, so that the agent is its child: under the guard and in the sandbox like
any other. It imports nothing of Wavelease's.
"""

import asyncio
import json
import os
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema

_LOAD_TIMEOUT = 120
_MOST_OPENINGS = 3
_INTERNAL_ERROR = -32603
_MOST_REFUSALS = 5
_LONGEST_LINE = 64 * 2**20


def tell(**event: object) -> None:
    print(json.dumps(event), flush=True)


class Client:
    def __init__(self, edit_hook: list[str]) -> None:
        self.listening = False
        """Loading a conversation replays it, which is not news."""
        self.refusals: list[str] = []
        self._edit_hook = edit_hook

    async def session_update(self, session_id: str, update: Any, **_: object) -> None:
        if self.listening:
            tell(update=update.model_dump(mode="json", by_alias=True, exclude_none=True))

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: object,
    ) -> schema.RequestPermissionResponse:
        edits = tool_call.locations or [] if tool_call.kind in ("edit", "delete", "move") else []
        refusals = [why for place in edits if (why := await self._refusal(place.path))]
        self.refusals += refusals
        wanted = "reject" if refusals else "allow"
        fitting = [option for option in options if option.kind.startswith(wanted)]
        if not fitting:
            return schema.RequestPermissionResponse(
                outcome=schema.DeniedOutcome(outcome="cancelled")
            )
        once = min(fitting, key=lambda option: not option.kind.endswith("once"))
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(outcome="selected", option_id=once.option_id)
        )

    async def _refusal(self, path: str) -> str:
        pipe = asyncio.subprocess.PIPE
        hook = await asyncio.create_subprocess_exec(*self._edit_hook, stdin=pipe, stderr=pipe)
        _, why = await hook.communicate(json.dumps({"tool_input": {"file_path": path}}).encode())
        return why.decode(errors="replace") if hook.returncode == 2 else ""


async def insist(opening: Callable[[], Awaitable[Any]]) -> Any:
    """Opening spends nothing, so a fault in the agent is worth another try, and not an attempt.

    OpenCode calls a server inside itself, which drops a connection that has been idle for 6 s.
    On a busy machine its start takes about that long, and a call can be lost with the connection.
    """
    for _try in range(_MOST_OPENINGS - 1):
        try:
            return await opening()
        except acp.RequestError as error:
            if error.code != _INTERNAL_ERROR:
                raise
    return await opening()


async def open_session(agent: Any, job: dict[str, Any]) -> str:
    can = (await agent.initialize(acp.PROTOCOL_VERSION)).agent_capabilities
    token = schema.HttpHeader(name="Authorization", value=f"Bearer {os.environ['WAVELEASE_TOKEN']}")
    server = schema.HttpMcpServer(
        type="http", name="wavelease", url=job["mcp_url"], headers=[token]
    )
    speaks_http = can and can.mcp_capabilities and can.mcp_capabilities.http
    place = {"cwd": str(Path.cwd()), "mcp_servers": [server] if speaks_http else []}
    if session := job["session"]:
        resumes = can and can.session_capabilities and can.session_capabilities.resume
        load = agent.resume_session if resumes else agent.load_session
        opened = await asyncio.wait_for(
            insist(lambda: load(session_id=session, **place)), _LOAD_TIMEOUT
        )
    else:
        opened = await insist(lambda: agent.new_session(**place))
        session = opened.session_id
    option = next((o for o in opened.config_options or () if o.category == "model"), None)
    if job["model"] and option is None:
        raise acp.RequestError(-32602, "This agent takes no `model`; name one in its command")
    if job["model"] and option:
        await agent.set_config_option(option.id, session, job["model"])
    tell(session=session, model=job["model"] or (option and option.current_value))
    return str(session)


async def main(job: dict[str, Any], prompt: str) -> None:
    client = Client(job["edit_hook"])
    pipes = {"stderr": None, "limit": _LONGEST_LINE}
    # OpenCode listens on loopback, where without a password it would serve any other agent.
    env = {"OPENCODE_SERVER_PASSWORD": os.environ["WAVELEASE_TOKEN"], **os.environ}
    async with acp.spawn_agent_process(
        cast(acp.Client, client), *job["command"], env=env, transport_kwargs=pipes
    ) as (agent, _):
        session = await open_session(agent, job)
        client.listening = True
        prompt = prompt if job["session"] else f"{job['persona']}\n\n{prompt}"
        # A refused permission carries no words, so the reason follows as a prompt.
        for _try in range(_MOST_REFUSALS):
            response = await agent.prompt(
                session, [schema.TextContentBlock(type="text", text=prompt)]
            )
            tell(response=response.model_dump(mode="json", by_alias=True, exclude_none=True))
            if not client.refusals:
                return tell(ended=response.stop_reason)
            prompt, client.refusals = "\n".join(client.refusals), []
        return tell(ended="edits that were refused again and again")


if __name__ == "__main__":
    try:
        asyncio.run(
            main(json.loads(Path(sys.argv[1]).read_bytes()), sys.stdin.buffer.read().decode())
        )
    except acp.RequestError as error:
        tell(error=f"{error} {error.data or ''}".strip(), code=error.code)
    except (ConnectionError, TimeoutError) as error:
        sys.exit(f"The agent gave no answer: {error!r}")
