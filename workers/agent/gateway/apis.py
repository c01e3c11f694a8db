"""How each model API spells a call's output limit, its usage and its end."""

import json
from dataclasses import dataclass, field
from typing import Any

from workers.agent.metering.prices import ModelCall

Json = dict[str, Any]


@dataclass
class Heard:
    """What a reply has said so far."""

    usage: Json = field(default_factory=dict)
    is_whole: bool = False
    """Its usage is final."""
    is_over: bool = False
    hit_its_limit: bool = False
    error: Json | None = None
    written: int = 0
    """Characters of output, of which there are more than tokens."""
    searches: int = 0


class Api:
    """One that we do not know. A reply is metered if it has its usage in a known form."""

    limit_names: tuple[str, ...] = ("max_tokens", "max_output_tokens")
    is_known = False
    counting_path = ""
    """After the call's own. There, the provider counts a request's input for free."""
    counted: tuple[str, ...] = ()

    def asked_limit(self, request: Json) -> int | None:
        limits = {name: request[name] for name in self.limit_names if request.get(name) is not None}
        for name, limit in limits.items():
            if type(limit) not in (int, float) or limit != int(limit) or limit > 10**9:
                raise ValueError(f"its {name} is not a whole number of tokens")
        # To llama.cpp, -1 is no limit.
        return max((int(limit) for limit in limits.values() if limit >= 0), default=None)

    def lower_limit(self, request: Json, limit: int) -> None:
        named = [name for name in self.limit_names if request.get(name) is not None]
        request |= dict.fromkeys(named or self.limit_names[:1], limit)

    def ask_for_usage(self, request: Json) -> bool:
        """Returns whether the request had to be changed."""
        return False

    def hear_event(self, heard: Heard, event: Json) -> None:
        self.hear_reply(heard, event.get("response") or event)
        heard.is_over = False

    def hear_reply(self, heard: Heard, reply: Json) -> None:
        usage = reply.get("usage") if self.is_known or isinstance(reply, dict) else None
        heard.usage = usage or heard.usage
        heard.is_whole, heard.is_over = bool(heard.usage), True

    def error_event(self, words: str) -> bytes:
        return b"data: %s\n\n" % error_body(words)

    def tokens(self, model: str, heard: Heard) -> ModelCall:
        """OpenAI counts cached tokens among the input."""
        usage = heard.usage
        details = usage.get("input_tokens_details") or usage.get("prompt_tokens_details") or {}
        whole = _count(usage, "input_tokens") or _count(usage, "prompt_tokens")
        read, written = _count(details, "cached_tokens"), _count(details, "cache_write_tokens")
        output = _count(usage, "output_tokens") or _count(usage, "completion_tokens")
        # Some providers have a model's reasoning only in the total.
        output = max(output, _count(usage, "total_tokens") - whole)
        fresh = max(whole - read - written, 0)
        return ModelCall(model, None, fresh, read, written, output, searches=heard.searches)


class Messages(Api):
    limit_names = ("max_tokens",)
    is_known = True
    counting_path = "/count_tokens"
    counted = ("model", "messages", "system", "tools", "tool_choice", "thinking", "output_config")

    def lower_limit(self, request: Json, limit: int) -> None:
        super().lower_limit(request, limit)
        if thinking_limit(request) >= limit:
            request["thinking"]["budget_tokens"] = limit - 1

    def hear_event(self, heard: Heard, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                heard.usage = event["message"].get("usage") or {}
            case "content_block_delta":
                heard.written += _characters(event["delta"])
            case "message_delta":
                # Its figures are totals so far. Some servers repeat those of the input as 0.
                heard.usage |= {k: v for k, v in (event.get("usage") or {}).items() if v}
                heard.hit_its_limit = event["delta"].get("stop_reason") == "max_tokens"
                heard.is_whole = bool(event.get("usage") and event["delta"].get("stop_reason"))
            case "message_stop":
                heard.is_over = True
            case "error":
                heard.error, heard.is_over = event["error"], True

    def hear_reply(self, heard: Heard, reply: Json) -> None:
        super().hear_reply(heard, reply)
        heard.hit_its_limit = reply.get("stop_reason") == "max_tokens"

    def error_event(self, words: str) -> bytes:
        return b"event: error\n" + super().error_event(words)

    def tokens(self, model: str, heard: Heard) -> ModelCall:
        """Where the provider has compacted the conversation, only `iterations` has all of it."""
        steps = heard.usage.get("iterations") or [heard.usage]
        names = ("input", "cache_read_input", "cache_creation_input", "output")
        fresh, read, written, output = (
            max(sum(_count(one, name) for one in steps), _count(heard.usage, name))
            for name in (f"{name}_tokens" for name in names)
        )
        for_long = _count(heard.usage.get("cache_creation") or {}, "ephemeral_1h_input_tokens")
        searches = _count(heard.usage.get("server_tool_use") or {}, "web_search_requests")
        return ModelCall(model, None, fresh, read, written, output, for_long, searches)


class Responses(Api):
    limit_names = ("max_output_tokens",)
    is_known = True
    counting_path = "/input_tokens"
    counted = (
        *("model", "input", "instructions", "tools", "tool_choice", "reasoning", "text"),
        *("previous_response_id", "conversation"),
    )

    def hear_event(self, heard: Heard, event: Json) -> None:
        match event.get("type"):
            case "response.completed" | "response.incomplete" | "response.failed":
                self.hear_reply(heard, event["response"])
            case "response.output_item.done":
                heard.searches += event["item"].get("type") == "web_search_call"
            case "error":
                heard.error, heard.is_over = event.get("error") or event, True
            case _:
                heard.written += _characters({"delta": event.get("delta")})

    def hear_reply(self, heard: Heard, reply: Json) -> None:
        super().hear_reply(heard, reply)
        reason = (reply.get("incomplete_details") or {}).get("reason")
        heard.hit_its_limit, heard.error = reason == "max_output_tokens", reply.get("error")
        kinds = [item.get("type") for item in reply.get("output") or ()]
        heard.searches = max(heard.searches, kinds.count("web_search_call"))

    def error_event(self, words: str) -> bytes:
        error = {"code": "server_error", "message": words}
        event = {"type": "response.failed", "response": {"status": "failed", "error": error}}
        return (
            b"event: response.failed\ndata: %s\n\n" % json.dumps(event | {"error": error}).encode()
        )


class Chat(Api):
    limit_names = ("max_completion_tokens", "max_tokens")
    is_known = True

    def ask_for_usage(self, request: Json) -> bool:
        options = request.get("stream_options") or {}
        if lacking := bool(request.get("stream") and not options.get("include_usage")):
            request["stream_options"] = options | {"include_usage": True}
        return lacking

    def hear_event(self, heard: Heard, event: Json) -> None:
        choices = event.get("choices") or ()
        heard.written += sum(_characters(one.get("delta") or {}) for one in choices)
        heard.hit_its_limit |= any(one.get("finish_reason") == "length" for one in choices)
        if event.get("usage"):
            heard.usage = event["usage"]
            heard.is_whole = all(one.get("finish_reason") for one in choices) or heard.is_whole
        if event.get("error"):
            heard.error, heard.is_over = event["error"], True

    def hear_reply(self, heard: Heard, reply: Json) -> None:
        self.hear_event(heard, reply)
        super().hear_reply(heard, reply)


class Wordless(Api):
    """A call whose reply is no model's output, or that names no model."""

    def asked_limit(self, request: Json) -> int:
        return 0


UNKNOWN, WORDLESS = Api(), Wordless()
_BY_PATH = {"/messages": Messages(), "/responses": Responses(), "/chat/completions": Chat()}
_BY_PATH |= dict.fromkeys(("/embeddings", "/rerank"), WORDLESS)
_FREE = ("/messages/count_tokens", "/responses/input_tokens", "/moderations")


def api_of(path: str) -> Api | None:
    """None if a call there is free."""
    return None if (bare := _bare(path)) in _FREE else _BY_PATH.get(bare, UNKNOWN)


def thinking_limit(request: Json) -> int:
    thinking = request.get("thinking")
    return _count(thinking, "budget_tokens") if isinstance(thinking, dict) else 0


def error_body(words: str) -> bytes:
    """Each provider's clients read this form."""
    error = {"type": "api_error", "message": f"Wavelease's gateway: {words}"}
    return json.dumps({"type": "error", "error": error}).encode()


def _bare(path: str) -> str:
    return path.removeprefix("/v1").rstrip("/")


def _count(figures: Json, name: str) -> int:
    count = figures.get(name) or 0
    if type(count) not in (int, float) or not 0 <= count <= 10**12:
        raise ValueError(f"its {name} is not a count")
    return int(count)


def _characters(delta: Json) -> int:
    return sum(len(str(value)) for name, value in delta.items() if value and name != "type")
