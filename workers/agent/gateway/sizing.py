"""Bounds a call's input before it is sent, with no tokenizer.

A token is never shorter than a byte. That bound is some four times too high, so what the provider
has counted in an earlier call is used for all that a request repeats of that call.
"""

import re
from collections import Counter, deque
from dataclasses import dataclass

from pydantic_core import to_json

from workers.agent.gateway.apis import Json

# What a provider puts around a request, such as its own words on how to use tools.
_FRAMING, _FRAMING_AGAIN = 1_500, 100
_EARLIER_CALLS = 8
_LISTS = ("messages", "input", "system", "tools")
_ATTACHMENT = re.compile(
    rb'"type":"(image|input_image|image_url|document|file|input_file|input_audio|item_reference)"'
)
_REFERENCES = ("previous_response_id", "conversation", "prompt", "container")
_BASE64 = re.compile(rb'(?:"data":"|;base64,)[A-Za-z0-9+/=]*+')
_LONG_CACHE = b'"ttl":"1h"'


@dataclass(frozen=True)
class Parts:
    """A request's messages, tools and other fields, by their hashes."""

    model: str
    counts: Counter[int]
    sizes: dict[int, int]
    unseen: set[int]
    """Those whose size says nothing of their tokens: pictures, documents and references."""
    has_long_cache: bool

    @classmethod
    def of(cls, model: str, request: Json) -> "Parts":
        counts, sizes, unseen, has_long_cache = Counter[int](), {}, set(), False
        for name, value in request.items():
            for part in value if name in _LISTS and isinstance(value, list) else [{name: value}]:
                counts[key := hash(text := to_json(part))] += 1
                has_long_cache = has_long_cache or _LONG_CACHE in text
                if _ATTACHMENT.search(text) or (name in _REFERENCES and value):
                    unseen.add(key)
                    text = _BASE64.sub(b"", text)
                sizes[key] = len(text)
        return cls(model, counts, sizes, unseen, has_long_cache)


@dataclass(frozen=True, order=True)
class Size:
    unseen: bool
    tokens: int


class Sizer:
    """One for each attempt."""

    def __init__(self) -> None:
        self._earlier: deque[tuple[str, Counter[int], int]] = deque(maxlen=_EARLIER_CALLS)
        self._framing = _FRAMING

    def bound(self, parts: Parts) -> Size:
        again = (
            _size(parts, parts.counts - counts, tokens + _FRAMING_AGAIN)
            for model, counts, tokens in self._earlier
            if model == parts.model
        )
        return min([self.bound_afresh(parts), *again])

    def bound_afresh(self, parts: Parts) -> Size:
        """As a new attempt would have it."""
        return _size(parts, parts.counts, self._framing)

    def learn(self, parts: Parts, tokens: int, is_plain: bool) -> None:
        """`is_plain`: the provider ran no tool, so these tokens are the request's alone."""
        if tokens:
            self._earlier.append((parts.model, parts.counts, tokens))
        if is_plain and not (size := self.bound_afresh(parts)).unseen:
            self._framing += max(tokens - size.tokens, 0)


def _size(parts: Parts, new: Counter[int], known: int) -> Size:
    tokens = known + sum(parts.sizes[key] * count for key, count in new.items())
    return Size(not parts.unseen.isdisjoint(new), tokens)
