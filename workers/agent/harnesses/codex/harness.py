"""Codex."""

from wavelease.harness import HarnessError, HarnessSettings, Installation, Turn
from workers.agent.harnesses import finding, lines, project
from workers.agent.harnesses.codex import config
from workers.agent.harnesses.codex import login as codex_login
from workers.agent.harnesses.failures import refusal
from workers.agent.harnesses.lines import Event

OLDEST = "0.144.0"


class Codex:
    def __init__(self, settings: HarnessSettings) -> None:
        self._settings = settings
        self._login = codex_login.subscription(settings)

    def find(self) -> Installation:
        command = finding.command(self._settings, "codex")
        finding.require_version(command, "codex", OLDEST)
        self._login = codex_login.subscription(self._settings)
        return codex_login.find(self._settings, command, self._login)

    def run(self, turn: Turn) -> str:
        overrides = config.configure(turn, self._settings)
        argv = [*turn.installation.command, "exec", "--json", "--skip-git-repo-check"]
        argv += ["--cd", str(turn.folder)]  # Or it would resume in the checkout where it began.
        # The hooks that this trusts are ours and the base's. It reads none in the checkout.
        argv += ["--dangerously-bypass-hook-trust", *self._settings.args, *overrides]
        argv += ["resume", "--", turn.conversation, "-"] if turn.conversation else ["-"]
        env = {"CODEX_HOME": str(turn.home), project.BASE_VARIABLE: str(turn.project.folder)}
        stream, env[config.STAND_IN] = _Stream(turn), turn.routes["openai"].key
        if login := self._login if turn.installation.login_files else None:
            (turn.home / "auth.json").symlink_to(login.copy)
        status = turn.execute(argv, env, stream.on_line, login.poll if login else None)
        if stream.failure:
            raise refusal(stream.failure)
        if status or not stream.completed:
            raise HarnessError(f"codex ended with exit {status}, and no result")
        return stream.last_message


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
            case "turn.failed":
                self.failure = event["error"]["message"]
            case "turn.completed":
                self.completed = True
        return self.completed or self.failure is not None

    def _completed(self, item: Event) -> None:
        match item["type"]:
            case "agent_message":
                self.last_message = item["text"]
                self._turn.say(lines.words(item["text"]))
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
