"""A model call as the agent has asked for it, and as it is sent."""

import re
from dataclasses import dataclass

from msgspec import Raw
from msgspec.json import decode, encode

from workers.agent.gateway.apis import Api, Json, thinking_limit
from workers.agent.gateway.sizing import CONVERSATION, Sizer
from workers.agent.metering.prices import Terms

LARGEST_REPLY = 128_000
_PROVIDERS_TOOL = re.compile(
    r"web_search|web_fetch|file_search|code_execution|code_interpreter|image_generation|mcp|advisor"
)


def parse(content: bytes) -> Json:
    """The conversation stays as its bytes: it is most of a request, and is only passed on."""
    fields = decode(content, type=dict[str, Raw])
    return {name: raw if name in CONVERSATION else decode(raw) for name, raw in fields.items()}


@dataclass
class ModelRequest:
    api: Api
    fields: Json
    content: bytes
    takes_limit: bool
    sizer: Sizer

    def __post_init__(self) -> None:
        """Raises `ValueError`."""
        fields, self.model = self.fields, str(self.fields.get("model", ""))
        self.takes_limit = self.takes_limit and self.api.is_known
        self.asked_limit = self.api.asked_limit(fields)
        self.thinking_limit = thinking_limit(fields)
        self.replies = max(int(fields.get("n") or 1), 1)
        self.is_stream = bool(fields.get("stream"))
        self.parts = self.sizer.split(self.model, fields)
        named = ("service_tier", "speed", "inference_geo")
        self.terms: Terms = tuple((name, str(fields[name])) for name in named if fields.get(name))
        tools = fields.get("tools") or ()
        own_tools = _own_tools(fields)
        self.has_providers_tools = len(own_tools) < len(tools)
        """What such a tool finds is billed as input, and we do not see it."""
        self.needs_providers_tools = self.has_providers_tools and not own_tools
        self.hides_usage = self.api.ask_for_usage(fields)
        self.is_lowered = False

    @property
    def largest_output(self) -> int:
        return LARGEST_REPLY if self.asked_limit is None else self.asked_limit

    def for_counting(self) -> bytes:
        return encode({name: self.fields[name] for name in self.api.counted if name in self.fields})

    def take_content(self, limit: int, with_providers_tools: bool) -> bytes:
        """The agent's own bytes, where nothing has to change. A long reply holds none of them."""
        content, fields, self.content, self.fields = self.content, self.fields, b"", {}
        self.is_lowered = limit < self.largest_output
        drops_tools = self.has_providers_tools and not with_providers_tools
        if not (self.is_lowered or drops_tools or self.hides_usage):
            return content
        if self.is_lowered:
            self.api.lower_limit(fields, limit)
        return encode(fields | ({"tools": _own_tools(fields)} if drops_tools else {}))


def _own_tools(fields: Json) -> list[Json]:
    tools = fields.get("tools") or ()
    return [tool for tool in tools if not _PROVIDERS_TOOL.match(str(tool.get("type")))]
