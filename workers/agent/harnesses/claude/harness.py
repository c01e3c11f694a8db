"""Claude Code."""

import time
from collections.abc import Callable
from dataclasses import replace

from wavelease.base.text import listed
from wavelease.base.variables import CLOUDS
from wavelease.harness import (
    CLAUDE_WAITS_FOR_SERVERS,
    STAND_IN_HEADER,
    HarnessError,
    HarnessSettings,
    Installation,
    Turn,
)
from wavelease.plan.agent_config import CLAUDE_SETTINGS
from workers.agent.harnesses import finding, lines, project
from workers.agent.harnesses.claude import config, otel
from workers.agent.harnesses.claude.login import KEYS, OAUTH, Logins
from workers.agent.harnesses.claude.usage import ReportedUsage
from workers.agent.harnesses.failures import refusal
from workers.agent.harnesses.lines import Event
from workers.agent.process.edit_hook import MARK

OLDEST = "2.1.300"
_FIXED = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    # Or it would attach the file behind each `@path` in the prompt, which quotes other agents.
    "CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1",
    # By default it retries for minutes, holding a slot and a lease.
    "CLAUDE_CODE_MAX_RETRIES": "2",
    **CLAUDE_WAITS_FOR_SERVERS,
}


class Claude:
    def __init__(self, settings: HarnessSettings) -> None:
        self._settings = settings
        self._logins = Logins(settings)

    def find(self) -> Installation:
        command = finding.command(self._settings, "claude")
        finding.require_version(command, "claude", OLDEST)
        found = self._logins.find(command)
        return replace(found, env={**_FIXED, **found.env})

    def run(self, turn: Turn) -> str:
        (turn.home / "projects").symlink_to(turn.memory)
        if turn.routes:
            return self._run(turn, _to_the_gateway(turn), lambda _: None)
        usage = ReportedUsage(turn)
        try:
            with otel.receiving(usage.on_record) as telemetry:
                env = telemetry | {"CLAUDE_CODE_ENABLE_TELEMETRY": "1"}
                return self._run(turn, env, usage.on_result)
        finally:
            usage.settle()

    def _run(self, turn: Turn, metering: dict[str, str], on_result: Callable[[Event], None]) -> str:
        stream, login = _Stream(turn, on_result), self._logins.subscription
        env = {"CLAUDE_CONFIG_DIR": str(turn.home), **metering}
        env[project.BASE_VARIABLE] = str(turn.project.folder)
        # Those that are not set count too, or a repository could send the calls another way.
        fixed = dict.fromkeys((*KEYS, *CLOUDS), "") | dict(turn.installation.env) | env
        argv = [*turn.installation.command, *config.arguments(turn, self._settings, fixed)]
        return stream.answer(turn.execute(argv, env, stream.on_line, login.poll if login else None))


def _to_the_gateway(turn: Turn) -> dict[str, str]:
    (url, key), found = turn.routes["anthropic"], turn.installation
    env = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_CUSTOM_HEADERS": f"{STAND_IN_HEADER}: {key}"}
    if found.providers[0].passes_login:
        return env
    return env | {OAUTH if found.subscription else "ANTHROPIC_API_KEY": key}


class _Stream:
    def __init__(self, turn: Turn, on_result: Callable[[Event], None]) -> None:
        self._turn = turn
        self._on_result = on_result
        self._result: Event | None = None
        self._background = False
        self._error = ""
        self._resets_at = 0.0
        self._refused_by_us: set[str] = set()
        self._denied: list[str] = []

    def on_line(self, line: str) -> bool:
        event = lines.parse(line)
        match event.get("type"), event.get("subtype"):
            case "system", "init":
                self._begin(event)
            case "system", "background_tasks_changed":
                self._background = any(t.get("task_type") == "local_agent" for t in event["tasks"])
            case "system", "api_retry":
                self._turn.say(f"The provider refused ({event.get('error')}); trying again.")
            case "assistant" | "user", _:
                self._error = event.get("error", "")
                self._message(event)
            case "rate_limit_event", _ if event["rate_limit_info"].get("status") == "rejected":
                self._resets_at = event["rate_limit_info"].get("resetsAt") or 0
            case "result", _:
                self._end(event)
        return self._result is not None and not self._background

    def answer(self, status: int) -> str:
        """Its exit status is 0 after many kinds of failure, so the result has the last word."""
        result = self._result
        if result is None:
            raise HarnessError(f"claude ended with exit {status}, and no result")
        text = result.get("result") or "; ".join(result.get("errors", ()))
        if self._error:
            wait = max(self._resets_at - time.time(), 0)
            raise refusal(f"{text} ({self._error})", result.get("api_error_status"), wait)
        if result.get("is_error") or result.get("subtype") != "success" or status:
            raise HarnessError(f"claude ended with {result.get('subtype')}, exit {status}: {text}")
        # Where the repository has rules, the model has heard which one forbids the edit.
        if self._denied and not any(project.read(self._turn, one) for one in CLAUDE_SETTINGS):
            raise HarnessError(f"claude's own rules denied its edit of {listed(self._denied)}")
        return text

    def _begin(self, event: Event) -> None:
        self._turn.conversation, self._result = event["session_id"], None
        for server in event.get("mcp_servers", ()):
            if server["name"] == "wavelease" and server["status"] not in ("connected", "pending"):
                raise HarnessError(f"claude cannot use {self._turn.mcp_url}: {server['status']}")
            if server["status"] not in ("connected", "pending"):
                self._turn.say(f"The MCP server {server['name']} is not usable: {server['status']}")

    def _message(self, event: Event) -> None:
        content = event["message"]["content"]
        prefix = "(sub-agent) " if event.get("parent_tool_use_id") else ""
        for block in content if isinstance(content, list) else ():
            if block["type"] == "text" and event["type"] == "assistant":
                self._turn.say(prefix + lines.words(block["text"]))
            elif block["type"] == "tool_use":
                self._turn.say(prefix + lines.action(self._turn, block["name"], block["input"]))
            elif block["type"] == "tool_result":
                told = block.get("content") or ""
                text = told if isinstance(told, str) else " ".join(b.get("text", "") for b in told)
                self._turn.say(lines.output(self._turn, text))
                if block.get("is_error") and MARK in text:
                    self._refused_by_us.add(block["tool_use_id"])

    def _end(self, result: Event) -> None:
        self._result = result
        self._on_result(result)
        self._denied += [
            denial["tool_input"].get("file_path", "a notebook")
            for denial in result.get("permission_denials", ())
            if denial["tool_name"] in config.EDIT_TOOLS
            and denial["tool_use_id"] not in self._refused_by_us
        ]
