"""Claude Code."""

import sys
import threading
import time
from collections import Counter, defaultdict
from pathlib import Path

from wavelease.agent_config import CLAUDE_SETTINGS
from wavelease.harness import (
    CLAUDE_WAITS_FOR_SERVERS,
    HarnessError,
    HarnessSettings,
    Installation,
    Turn,
)
from wavelease.money import MICRO
from wavelease.text import listed
from workers.agent.edit_hook import MARK
from workers.agent.harnesses import claude_config, finding, lines, otel, project
from workers.agent.harnesses.failures import refusal
from workers.agent.harnesses.lines import Event

_KEYS = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": "~/.aws",
    "CLAUDE_CODE_USE_VERTEX": "~/.config/gcloud",
    "CLAUDE_CODE_USE_FOUNDRY": "~/.azure",
}
_OAUTH = "CLAUDE_CODE_OAUTH_TOKEN"
_USUAL = (*_KEYS, *_CLOUDS, _OAUTH, "ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS")
_NAMED_LOGINS = (
    *("AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AZURE_FEDERATED_TOKEN_FILE"),
    "GOOGLE_APPLICATION_CREDENTIALS",
)
_FIXED = {
    "CLAUDE_CODE_ENABLE_TELEMETRY": "1",  # To our own receiver, for metering.
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    # Or it would attach the file behind each `@path` in the prompt, which quotes other agents.
    "CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1",
    # By default it retries for minutes, holding a slot and a lease.
    "CLAUDE_CODE_MAX_RETRIES": "2",
    **CLAUDE_WAITS_FOR_SERVERS,
}
# Each count: our name for it, telemetry's, and the result's.
_COUNTS = (
    ("input_tokens", "input_tokens", "inputTokens"),
    ("cache_read_tokens", "cache_read_tokens", "cacheReadInputTokens"),
    ("cache_write_tokens", "cache_creation_tokens", "cacheCreationInputTokens"),
    ("output_tokens", "output_tokens", "outputTokens"),
)


class Claude:
    def __init__(self, settings: HarnessSettings) -> None:
        self._settings = settings

    def find(self) -> Installation:
        command = finding.command(self._settings, "claude")
        env = _FIXED | finding.variables(self._settings, (*_USUAL, "ANTHROPIC_MODEL"))
        if name := next((name for name in (*_CLOUDS, *_KEYS) if env.get(name)), None):
            logins = [*self._settings.login_files, *_cloud_logins(name, env)]
            return Installation(
                command, f"billed by use, through {name}", False, env, logins, False
            )
        if env.get(_OAUTH):
            return Installation(
                command, f"the subscription in {_OAUTH}", True, env, keeps_state=False
            )
        # The login stays where it is: a copy that was renewed would sign the user out.
        folder = finding.own_folder(self._settings, "CLAUDE_CONFIG_DIR")
        login = Path(folder or Path.home() / ".claude", ".credentials.json")
        in_keychain = sys.platform == "darwin" and (Path.home() / ".claude.json").exists()
        if not (login.is_file() or in_keychain):
            remedy = "run `claude auth login`, or set ANTHROPIC_API_KEY"
            raise HarnessError(f"claude is not signed in: {remedy}", "unavailable")
        env["CLAUDE_SECURESTORAGE_CONFIG_DIR"] = folder if in_keychain else str(login.parent)
        return Installation(
            command, "the subscription that is signed in", True, env, [login], False
        )

    def run(self, turn: Turn) -> str:
        (turn.home / "projects").symlink_to(turn.memory)
        usage = _Usage(turn)
        stream = _Stream(turn, usage)
        try:
            with otel.receiving(usage.on_record) as telemetry:
                env = {"CLAUDE_CONFIG_DIR": str(turn.home), **telemetry}
                env[project.BASE_VARIABLE] = str(turn.project.folder)
                ours = {**turn.installation.env, **env}
                arguments = claude_config.arguments(turn, self._settings, ours)
                status = turn.execute([*turn.installation.command, *arguments], env, stream.on_line)
        finally:
            usage.settle()
        return stream.answer(status)


def _cloud_logins(payer: str, env: dict[str, str]) -> list[Path]:
    if payer not in _CLOUDS:
        return []
    named = [Path(env[name]) for name in _NAMED_LOGINS if name in env]
    return named or [Path(_CLOUDS[payer]).expanduser()]


class _Usage:
    """Counts each call from telemetry. The stream's own events repeat, and hold placeholders."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._lock = threading.Lock()
        self._seen: set[object] = set()
        self._uncounted = defaultdict[str, Counter[str]](Counter)
        """For each model: what the results' totals hold, less what telemetry has told of."""

    def on_record(self, record: Event) -> None:
        if record.get("event.name") != "api_request":
            return
        counts = {ours: int(record.get(theirs) or 0) for ours, theirs, _ in _COUNTS}
        model, usd = str(record.get("model")), float(record.get("cost_usd") or 0)
        with self._lock:
            if (key := (record.get("event.timestamp"), record.get("event.sequence"))) in self._seen:
                return
            self._seen.add(key)
            self._uncounted[""].subtract({**counts, "micro_usd": round(usd * MICRO)})
        self._turn.used(model, **counts, usd=usd or None)

    def on_result(self, result: Event) -> None:
        with self._lock:
            for totals in (result.get("model_usage_since_last_result") or {}).values():
                self._uncounted[""].update({ours: totals.get(key, 0) for ours, _, key in _COUNTS})
                self._uncounted[""]["micro_usd"] += round(totals.get("costUSD", 0) * MICRO)

    def settle(self) -> None:
        """Managed settings or a proxy can send telemetry elsewhere, and no spend may be missed."""
        counts = +self._uncounted[""]
        usd = counts.pop("micro_usd", 0) / MICRO
        if counts:
            self._turn.used(self._turn.model or "", **counts, usd=usd or None)


class _Stream:
    def __init__(self, turn: Turn, usage: _Usage) -> None:
        self._turn = turn
        self._usage = usage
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
                self._turn.say(prefix + block["text"])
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
        self._usage.on_result(result)
        self._denied += [
            denial["tool_input"].get("file_path", "a notebook")
            for denial in result.get("permission_denials", ())
            if denial["tool_name"] in claude_config.EDIT_TOOLS
            and denial["tool_use_id"] not in self._refused_by_us
        ]
