"""Bounds a call's input before it is sent, with no tokenizer.

A token is never shorter than a byte. That bound is some four times too high, so what the provider
has counted in an earlier call is used for all that a request repeats of that call.
"""

import re
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from msgspec import Raw
from msgspec.json import decode, encode

from workers.agent.gateway.apis import Json

# What a provider puts around a request, such as its own words on how to use tools.
_FRAMING, _FRAMING_AGAIN = 1_500, 100
_EARLIER_CALLS = 8
CONVERSATION = ("messages", "input")
_ATTACHMENT = re.compile(
    rb'"type"\s*:\s*"(input_)?(image|image_url|document|file|audio|item_reference)"'
)
_REFERENCES = ("previous_response_id", "conversation", "container")
_BASE64 = re.compile(rb'(?:"data"\s*:\s*"|;base64,)[A-Za-z0-9+/=]*+')
_LONG_CACHE = b'"1h"'


class Part(NamedTuple):
    """A message, a tool or another field of a request."""

    size: int
    is_unseen: bool
    """Its size says nothing of its tokens: it has a picture, a document or a reference."""
    has_long_cache: bool


@dataclass(frozen=True)
class Parts:
    model: str
    counts: Counter[int]
    by_hash: dict[int, Part]
    messages: set[int]
    has_stored_state: bool
    """The provider adds to it, so an earlier count says nothing."""

    def repeats(self, other: "Parts") -> bool:
        """One message may differ in where it asks for caching."""
        return len(other.messages - self.messages) <= (len(other.messages) > 2)

    @cached_property
    def has_long_cache(self) -> bool:
        return any(part.has_long_cache for part in self.by_hash.values())

    @cached_property
    def size(self) -> "Size":
        return _size(self, self.counts, 0)


@dataclass(frozen=True, order=True)
class Size:
    unseen: bool
    tokens: int


class Sizer:
    """One for each attempt."""

    def __init__(self) -> None:
        self._earlier: deque[tuple[Parts, int]] = deque(maxlen=_EARLIER_CALLS)
        self._measured: dict[int, Part] = {}
        self._framing = _FRAMING

    def split(self, model: str, request: Json) -> Parts:
        keys, by_hash, messages = list[int](), dict[int, Part](), set[int]()
        for name, value in request.items():
            first = len(keys)
            # A `prompt` that is text is the input itself, and not the name of a stored one.
            is_reference = name in _REFERENCES and bool(value)
            is_reference |= name == "prompt" and isinstance(value, dict)
            for text in _texts(name, value):
                keys.append(key := hash(text))
                by_hash[key] = self._measured.get(key) or _measure(text, is_reference)
            messages.update(keys[first:] if name in CONVERSATION else ())
        self._measured = by_hash
        return Parts(model, Counter(keys), by_hash, messages, bool(request.get("conversation")))

    def bound(self, parts: Parts) -> Size:
        sizes = []
        for earlier, tokens in reversed(self._earlier):
            if earlier.model == parts.model and not parts.has_stored_state:
                new = {
                    key: max(count - earlier.counts[key], 0)
                    for key, count in parts.counts.items() - earlier.counts.items()
                }
                sizes.append(_size(parts, new, tokens + _FRAMING_AGAIN))
                if len(new) < len(parts.counts) / 4 and not sizes[-1].unseen:
                    return sizes[-1]  # It is the call before, in the same conversation.
        return min([self.bound_afresh(parts), *sizes])

    def bound_afresh(self, parts: Parts) -> Size:
        """As a new attempt would have it."""
        return Size(parts.size.unseen, parts.size.tokens + self._framing)

    def learn(self, parts: Parts, tokens: int, is_plain: bool) -> None:
        """`is_plain`: the provider ran no tool, so these tokens are the request's alone."""
        if tokens:
            self._earlier.append((parts, tokens))
        if is_plain and not (size := self.bound_afresh(parts)).unseen:
            self._framing += max(tokens - size.tokens, 0)


def _texts(name: str, value: object) -> Iterable[bytes]:
    if isinstance(value, Raw) and memoryview(value)[0] == ord("["):
        return map(bytes, decode(value, type=list[Raw]))
    return map(encode, value if isinstance(value, list) else [{name: value}])


def _measure(text: bytes, is_reference: bool) -> Part:
    is_unseen = is_reference or bool(_ATTACHMENT.search(text))
    return Part(len(_BASE64.sub(b"", text) if is_unseen else text), is_unseen, _LONG_CACHE in text)


def _size(parts: Parts, new: Mapping[int, int], known: int) -> Size:
    found = [(parts.by_hash[key], count) for key, count in new.items() if count]
    tokens = known + sum(part.size * count for part, count in found)
    return Size(any(part.is_unseen for part, _ in found), tokens)
