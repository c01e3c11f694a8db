"""Reads a model's reply as it passes, and says which of its bytes go on to the agent."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

from workers.agent.gateway.apis import Heard
from workers.agent.gateway.request import LARGEST_REPLY, ModelRequest

_LARGEST_EVENT = 32_000_000
_LARGEST_STREAM = 256_000_000
# An event has a token, or is one of the few that frame the output or keep the line open.
_EVENTS_PER_TOKEN, _OTHER_EVENTS = 2, 2_000
_END_OF_EVENT = re.compile(rb"\n\r?\n")


class BadReply(Exception):
    """It is malformed, or endless."""


class Reader:
    """For a reply that is one JSON object, which is passed on when it is whole."""

    def __init__(self, request: ModelRequest, output_limit: int) -> None:
        self.heard = Heard()
        self._request = request
        tokens = output_limit * request.replies or LARGEST_REPLY
        self._events_left = tokens * _EVENTS_PER_TOKEN + _OTHER_EVENTS
        self._bytes_left = _LARGEST_STREAM
        self._pending = bytearray()

    @property
    def was_cut_short(self) -> bool:
        """By a limit of ours, and not by the agent's own."""
        return self.heard.hit_its_limit and self._request.is_lowered

    def feed(self, piece: bytes) -> bytes:
        self._pending += piece
        if len(self._pending) > _LARGEST_EVENT:
            raise BadReply(f"it has a part of over {_LARGEST_EVENT // 10**6} MB")
        return b""

    def end(self) -> bytes:
        with self._checking():
            self._request.api.hear_reply(self.heard, json.loads(self._pending))
        self.heard.written = len(self._pending)
        return bytes(self._pending)

    @contextmanager
    def _checking(self) -> Iterator[None]:
        usage = dict(self.heard.usage)
        try:
            yield
            if self.heard.usage != usage:
                self._request.api.tokens("", self.heard)
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            self.heard.usage, self.heard.is_whole = usage, False
            why = error if isinstance(error, ValueError) else "it is not in its API's form"
            raise BadReply(f"it is malformed ({why})") from None


class StreamReader(Reader):
    """Each event is passed on as soon as it is whole."""

    def feed(self, piece: bytes) -> bytes:
        searched, start, passed = max(len(self._pending) - 2, 0), 0, list[bytes]()
        super().feed(piece)
        for end in [found.end() for found in _END_OF_EVENT.finditer(self._pending, searched)]:
            passed.append(self._take(bytes(self._pending[start:end])))
            start = end
        del self._pending[:start]
        return b"".join(passed)

    def end(self) -> bytes:
        return self._take(bytes(self._pending)) if self._pending.strip() else b""

    def _take(self, event: bytes) -> bytes:
        self._events_left, self._bytes_left = self._events_left - 1, self._bytes_left - len(event)
        if self._events_left < 0 or self._bytes_left < 0:
            raise BadReply("it goes on past its output limit")
        lines = (line[5:] for line in event.splitlines() if line.startswith(b"data:"))
        if (data := b"\n".join(lines).strip()) == b"[DONE]":
            self.heard.is_over, self.heard.is_whole = True, bool(self.heard.usage)
        elif data:
            with self._checking():
                self._request.api.hear_event(self.heard, fields := json.loads(data))
            if self._request.hides_usage and fields.get("usage") and not fields.get("choices"):
                return b""
        return b"" if self.was_cut_short else event
