"""Codex."""

import time
from contextlib import suppress
from pathlib import Path

from wavelease.harness import HarnessError, HarnessSettings, Installation, Turn
from workers.agent.harnesses import codex_config, finding, lines, project
from workers.agent.harnesses.failures import refusal
from workers.agent.harnesses.lines import Event
from workers.folders import plain_files, read_plain

_LOOK_EVERY = 0.05


class Codex:
    def __init__(self, settings: HarnessSettings) -> None:
        self._settings = settings

    def find(self) -> Installation:
        command = finding.command(self._settings, "codex")
        env = finding.variables(self._settings, (*codex_config.KEYS, "OPENAI_BASE_URL"))
        if key := codex_config.key_in(env):
            return Installation(
                command, f"billed by use, through {key}", env=env, keeps_state=False
            )
        folder = finding.own_folder(self._settings, "CODEX_HOME")
        login = Path(folder or Path.home() / ".codex", "auth.json")
        try:
            by_use = bool(lines.parse(login.read_bytes()).get("OPENAI_API_KEY"))
        except OSError:
            remedy = "run `codex login`, or set OPENAI_API_KEY"
            raise HarnessError(f"codex is not signed in: {remedy}", "unavailable") from None
        payer = "billed by use, to the key" if by_use else "the subscription"
        return Installation(command, f"{payer} that is signed in", not by_use, env, [login], False)

    def run(self, turn: Turn) -> str:
        overrides = codex_config.configure(turn, self._settings)
        argv = [*turn.installation.command, "exec", "--json", "--skip-git-repo-check"]
        argv += ["--cd", str(turn.folder)]  # Or it would resume in the checkout where it began.
        # The hooks that this trusts are ours and the base's. It reads none in the checkout.
        argv += ["--dangerously-bypass-hook-trust", *self._settings.args, *overrides]
        argv += ["resume", "--", turn.conversation, "-"] if turn.conversation else ["-"]
        rollouts, stream = _Rollouts(turn), _Stream(turn)
        try:
            env = {"CODEX_HOME": str(turn.home), project.BASE_VARIABLE: str(turn.project.folder)}
            status = turn.execute(argv, env, stream.on_line, rollouts.poll)
        finally:
            rollouts.read()
        if stream.failure:
            raise refusal(stream.failure, retry_after=max(rollouts.resets_at - time.time(), 0))
        if status or not stream.completed:
            raise HarnessError(f"codex ended with exit {status}, and no result")
        return stream.last_message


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
