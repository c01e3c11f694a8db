"""Codex."""

import json
import shlex
import time
from contextlib import suppress
from pathlib import Path

from wavelease.harness import HarnessError, HarnessSettings, Installation, Turn
from workers.agent.harnesses import finding, lines
from workers.agent.harnesses.failures import refusal
from workers.agent.harnesses.lines import Event
from workers.folders import plain_files, read_plain

_KEYS = ("CODEX_API_KEY", "OPENAI_API_KEY")
_API = "https://api.openai.com/v1"
_LOOK_EVERY = 0.05


class Codex:
    def __init__(self, settings: HarnessSettings) -> None:
        self._settings = settings

    def find(self) -> Installation:
        command = finding.command(self._settings, "codex")
        env = finding.variables(self._settings, (*_KEYS, "OPENAI_BASE_URL"))
        if key := _key(env):
            return Installation(command, f"billed by use, through {key}", env=env)
        folder = finding.own_folder(self._settings, "CODEX_HOME")
        login = Path(folder or Path.home() / ".codex", "auth.json")
        try:
            by_use = bool(lines.parse(login.read_bytes()).get("OPENAI_API_KEY"))
        except OSError:
            remedy = "run `codex login`, or set OPENAI_API_KEY"
            raise HarnessError(f"codex is not signed in: {remedy}", "unavailable") from None
        payer = "billed by use, to the key" if by_use else "the subscription"
        return Installation(command, f"{payer} that is signed in", not by_use, env, [login])

    def run(self, turn: Turn) -> str:
        _configure(turn)
        argv = [*turn.installation.command, "exec", "--json", "--skip-git-repo-check"]
        argv += ["--cd", str(turn.folder)]  # Or it would resume in the checkout where it began.
        # The only hook that this trusts is ours: a repository's own stay off, as it is untrusted.
        argv += ["--dangerously-bypass-hook-trust", *self._settings.args]
        argv += ["resume", "--", turn.conversation, "-"] if turn.conversation else ["-"]
        rollouts, stream = _Rollouts(turn), _Stream(turn)
        try:
            env = {"CODEX_HOME": str(turn.home)}
            status = turn.execute(argv, env, stream.on_line, rollouts.poll)
        finally:
            rollouts.read()
        if stream.failure:
            raise refusal(stream.failure, retry_after=max(rollouts.resets_at - time.time(), 0))
        if status or not stream.completed:
            raise HarnessError(f"codex ended with exit {status}, and no result")
        return stream.last_message


def _key(env: dict[str, str]) -> str | None:
    return next((name for name in _KEYS if env.get(name)), None)


def _configure(turn: Turn) -> None:
    env = dict(turn.installation.env)
    config: dict[str, object] = {
        "model": turn.model,
        "developer_instructions": turn.persona,
        "approval_policy": "never",
        # Its own sandbox cannot start inside ours, and would add nothing there.
        "sandbox_mode": "danger-full-access" if turn.sandboxed else "workspace-write",
        "sandbox_workspace_write.network_access": True,
        "check_for_update_on_startup": False,
        "analytics.enabled": False,
        "features.plugins": False,
        "features.unbounded_connection_retries": False,
        "mcp_servers.wavelease.url": turn.mcp_url,
        "mcp_servers.wavelease.bearer_token_env_var": "WAVELEASE_TOKEN",
        "mcp_servers.wavelease.default_tools_approval_mode": "approve",
        "mcp_servers.wavelease.required": True,
        "mcp_servers.wavelease.tool_timeout_sec": 660,
    }
    if key := _key(env):
        provider = {"name": "OpenAI API", "base_url": env.get("OPENAI_BASE_URL", _API)}
        provider |= {"env_key": key, "wire_api": "responses"}
        config |= {f"model_providers.api.{name}": value for name, value in provider.items()}
        # Retries are few, as an attempt that waits holds a slot and a lease.
        config |= {"model_provider": "api", "model_providers.api.request_max_retries": 0}
        config |= {"model_providers.api.stream_max_retries": 2}
    else:
        config["openai_base_url"] = env.get("OPENAI_BASE_URL")
    # For such values JSON is TOML too, but for the one control character that it leaves as it is.
    spelled = {name: json.dumps(value, ensure_ascii=False) for name, value in config.items()}
    text = "".join(f"{name} = {value}\n" for name, value in spelled.items() if value != "null")
    (turn.home / "config.toml").write_bytes(text.replace("\x7f", "").encode())

    hook = {"type": "command", "command": shlex.join(turn.edit_hook)}
    hooks = {"PreToolUse": [{"matcher": "apply_patch", "hooks": [hook]}]}
    (turn.home / "hooks.json").write_text(json.dumps({"hooks": hooks}))
    (turn.home / "sessions").symlink_to(turn.memory)
    # A link, as a copy that was renewed would sign the user out.
    for login in turn.installation.login_files:
        (turn.home / "auth.json").symlink_to(login)


class _Rollouts:
    """Counts each call from the conversation's files. Sub-agents have their own."""

    def __init__(self, turn: Turn) -> None:
        self.resets_at = 0.0
        self._turn = turn
        self._looked = 0.0
        self._offsets: dict[Path, int] = {}
        self._counted: set[str] = set()
        self.read(count=False)  # Earlier turns have been paid for.

    def poll(self) -> None:
        if time.monotonic() - self._looked > _LOOK_EVERY:
            self.read()

    def read(self, count: bool = True) -> None:
        self._looked = time.monotonic()
        for file in plain_files(self._turn.memory):
            with suppress(OSError):
                new = read_plain(file, self._offsets.get(file, 0))
                whole = new[: new.rfind(b"\n") + 1]
                self._offsets[file] = self._offsets.get(file, 0) + len(whole)
                for line in whole.split(b"\n"):
                    if b'"token_' in line:
                        self._take(lines.parse(line), count)

    def _take(self, record: Event, count: bool) -> None:
        call = record.get("payload") or {}
        if count and (limits := call.get("rate_limits")):
            windows = filter(None, (limits.get("primary"), limits.get("secondary")))
            full = (w.get("resets_at") or 0 for w in windows if w.get("used_percent", 0) >= 100)
            self.resets_at = max(full, default=0)
        # A sub-agent's file can begin with a copy of its parent's history.
        if record.get("type") != "token_usage_record" or call["response_id"] in self._counted:
            return
        self._counted.add(call["response_id"])
        usage = call["usage"]
        read, written = usage["cached_input_tokens"], usage.get("cache_write_input_tokens", 0)
        if count:
            self._turn.used(
                call.get("model") or self._turn.model or "",
                input_tokens=usage["input_tokens"] - read - written,
                cache_read_tokens=read,
                cache_write_tokens=written,
                output_tokens=usage["output_tokens"],
            )


class _Stream:
    def __init__(self, turn: Turn) -> None:
        self.completed = False
        self.failure: str | None = None
        self.last_message = ""
        self._turn = turn

    def on_line(self, line: str) -> bool:
        event = lines.parse(line)
        match event.get("type"):
            case "thread.started":
                self._turn.conversation = event["thread_id"]
            case "item.started":
                self._turn.say(_action(self._turn, event["item"]))
            case "item.completed":
                self._completed(event["item"])
            case "error":
                self._turn.say(event["message"])
                # It would now sleep for as long as the provider has asked, however long that is.
                if "status: 429" in event["message"]:
                    raise refusal(event["message"])
            case "turn.failed":
                self.failure = event["error"]["message"]
            case "turn.completed":
                self.completed = True
        return self.completed or self.failure is not None

    def _completed(self, item: Event) -> None:
        match item["type"]:
            case "agent_message":
                self.last_message = item["text"]
                self._turn.say(item["text"])
            case "command_execution":
                self._turn.say(lines.output(self._turn, item["aggregated_output"]))
            case "mcp_tool_call":
                blocks = (item.get("result") or {}).get("content", ())
                told = " ".join(block.get("text", "") for block in blocks)
                self._turn.say(lines.output(self._turn, told or str(item.get("error") or "")))
            case "error" if "hook-trust" not in item["message"]:
                self._turn.say(item["message"])


def _action(turn: Turn, item: Event) -> str:
    match item["type"]:
        case "command_execution":
            return lines.action(turn, "shell", item["command"])
        case "file_change":
            edits = (lines.action(turn, one["kind"], one["path"]) for one in item["changes"])
            return "\n".join(edits)
        case "mcp_tool_call":
            return lines.action(turn, item["tool"], item.get("arguments"))
    tool = item.get("tool") or item["type"]
    return lines.action(turn, tool, item.get("query") or item.get("prompt"))
