"""Any agent that speaks the Agent Client Protocol, such as OpenCode or Gemini CLI."""

import json
import sys
from pathlib import Path

from wavelease.harness import HarnessError, HarnessSettings, Installation, Turn
from workers.agent.gateway import providers
from workers.agent.harnesses import finding, lines
from workers.agent.harnesses.failures import refusal
from workers.agent.harnesses.lines import Event

CLIENT = Path(__file__).with_name("client.py")

_USUAL = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "OPENROUTER_API_KEY", *providers.VARIABLES)
_AUTH_REQUIRED = -32000


class Acp:
    def __init__(self, settings: HarnessSettings) -> None:
        self._settings = settings

    def find(self) -> Installation:
        """The protocol tells whether an agent is signed in only when it is prompted."""
        if not self._settings.command:
            raise HarnessError("it has no `command` in WAVELEASE_HARNESSES", "unavailable")
        env = finding.variables(self._settings, _USUAL)
        routed = list(providers.configured(env).values()) if self._settings.gateway else []
        return Installation(
            [*finding.command(self._settings, ""), *self._settings.args],
            "whoever the agent itself is signed in as",
            env=providers.without_logins(env) if routed else env,
            login_files=self._settings.login_files,
            providers=routed,
        )

    def run(self, turn: Turn) -> str:
        stream = _Stream(turn)
        job = {
            "command": turn.installation.command,
            "session": stream.session,
            "persona": turn.persona,
            "model": turn.model,
            "mcp_url": turn.mcp_url,
            "edit_hook": turn.edit_hook,
        }
        (turn.home / "job.json").write_text(json.dumps(job))
        argv = [sys.executable, "-P", str(CLIENT), str(turn.home / "job.json")]
        try:
            status = turn.execute(argv, providers.variables(turn.routes), stream.on_line)
        finally:
            stream.book()
        if stream.stop_reason != "end_turn":
            how = stream.stop_reason or f"exit {status}, and no result"
            raise HarnessError(f"the agent ended with {how}")
        return stream.last_message


class _Stream:
    """Reads what client.py prints."""

    def __init__(self, turn: Turn) -> None:
        before = lines.parse(turn.conversation or "")
        # The agent keeps its conversations itself, by folder, and may hang on one from another.
        if before and before["folder"] != str(turn.folder):
            raise HarnessError("an ACP conversation cannot move to another checkout")
        self.session: str | None = before.get("session")
        self.stop_reason: str | None = None
        self.last_message = ""
        self._turn = turn
        self._model = turn.model or ""
        self._paid: float = before.get("paid", 0.0)
        self._cost: float | None = None
        """Of the whole conversation so far."""
        self._text = ""
        self._shown: set[str] = set()

    def on_line(self, line: str) -> bool:
        event = lines.parse(line)
        if "update" in event:
            self._update(event["update"])
        elif "session" in event:
            self.session, self._model = event["session"], event["model"] or self._model
            self.book()
        elif "response" in event:
            self._flush()
            self.book(event["response"].get("usage"))
        elif "error" in event:
            if event["code"] == _AUTH_REQUIRED:
                raise HarnessError(event["error"], "unavailable")
            raise refusal(event["error"])
        self.stop_reason = event.get("ended", self.stop_reason)
        return self.stop_reason is not None

    def book(self, usage: Event | None = None) -> None:
        tokens = usage or {}
        usd = None if self._cost is None else max(self._cost - self._paid, 0)
        if (tokens or usd) and not self._is_metered():
            self._turn.used(
                # Its tokens may be only its last call's, so no price is put in its dollars' place.
                "" if self._cost else self._model,
                input_tokens=tokens.get("inputTokens", 0),
                cache_read_tokens=tokens.get("cachedReadTokens", 0),
                cache_write_tokens=tokens.get("cachedWriteTokens", 0),
                output_tokens=tokens.get("outputTokens", 0) + tokens.get("thoughtTokens", 0),
                usd=usd if self._cost else None,
            )
        self._paid += usd or 0
        if self.session:
            state = {"session": self.session, "folder": str(self._turn.folder), "paid": self._paid}
            self._turn.conversation = json.dumps(state)

    def _is_metered(self) -> bool:
        """By the gateway. Its side calls may pass there, while its model is another provider's."""
        routed, (provider, _, name) = self._turn.routed_models, self._model.partition("/")
        return bool(routed) and (not name or name in routed or provider in self._turn.routes)

    def _update(self, update: Event) -> None:
        match update.get("sessionUpdate"):
            case "agent_message_chunk":
                self._text += update["content"].get("text", "")
            case "usage_update" if (update.get("cost") or {}).get("currency") == "USD":
                self._cost = update["cost"]["amount"]
                if self._cost and self._cost > self._paid:
                    self.book()
            case "tool_call" | "tool_call_update":
                self._flush()
                self._tool(update)

    def _tool(self, call: Event) -> None:
        if call.get("status") != "pending" and call["toolCallId"] not in self._shown:
            self._shown.add(call["toolCallId"])
            where = [place["path"] for place in call.get("locations", ())]
            what = where[0] if where and call.get("kind") != "execute" else call.get("title")
            self._turn.say(lines.action(self._turn, call.get("kind", "tool"), what))
        if call.get("status") in ("completed", "failed"):
            texts = (part.get("content", {}).get("text", "") for part in call.get("content", ()))
            self._turn.say(lines.output(self._turn, " ".join(texts)))

    def _flush(self) -> None:
        if self._text.strip():
            self._turn.say(lines.words(self._text))
            self.last_message = self._text
        self._text = ""
