"""What an attempt prints: masked, bounded, and held until the coordinator has it."""

import codecs
import json
import re
import threading
from collections.abc import Callable, Iterable

from wavelease.api.wire import MAX_LOG, MAX_RESULT
from wavelease.base.text import storable

MASK = "***"
_TAIL = 2_000
_TELLING_LINE = 8


class Masker:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._values: list[str] = []
        self._compiled: tuple[list[str], re.Pattern[str]] | None = None
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        values = {form for secret in secrets for form in (secret, secret.strip()) if form.strip()}
        # An agent's tools show a key of many lines in part, indented or with line numbers.
        lines = {line.strip() for value in values for line in value.splitlines()}
        values |= {line for line in lines if len(line) >= _TELLING_LINE}
        values |= {json.dumps(value, ensure_ascii=False)[1:-1] for value in values}
        self._values = sorted({*self._values, *values}, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        return self._pattern.sub(MASK, text) if text else text

    @property
    def _pattern(self) -> re.Pattern[str]:
        values, compiled = self._values, self._compiled
        if not compiled or compiled[0] is not values:
            compiled = values, re.compile("|".join(map(re.escape, values)) or "(?!)")
            self._compiled = compiled
        return compiled[1]

    def settled(self, text: str) -> int:
        """How much of `text` can be masked now, whatever comes after it."""
        end = len(text)
        for value in self._values:
            start = text.find(value[0], max(len(text) - len(value) + 1, 0))
            while start != -1 and not value.startswith(text[start:]):
                start = text.find(value[0], start + 1)
            end = end if start == -1 else min(end, start)
        cut_through = (m.start() for m in self._pattern.finditer(text) if m.start() < end < m.end())
        return next(cut_through, end) if end < len(text) else end


def masked_json(value: object, mask: Callable[[str], str]) -> object:
    if isinstance(value, dict):
        return {masked_json(key, mask): masked_json(item, mask) for key, item in value.items()}
    if isinstance(value, list):
        return [masked_json(item, mask) for item in value]
    return storable(mask(value)) if isinstance(value, str) else value


class Stream:
    """Decodes and masks one pipe, whose reads may split a character or a secret."""

    def __init__(self, masker: Masker, *sinks: Callable[[str], None]) -> None:
        self._masker = masker
        self._sinks = sinks
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""

    def feed(self, data: bytes, final: bool = False) -> None:
        text = self._held + self._decoder.decode(data, final)
        end = len(text) if final else self._masker.settled(text)
        self._held = text[end:]
        if ready := storable(self._masker(text[:end])):
            for sink in self._sinks:
                sink(ready)


class Lines:
    """Cuts one pipe into lines."""

    def __init__(self, sink: Callable[[str], None]) -> None:
        self._sink = sink
        self._partial = bytearray()

    def feed(self, data: bytes, final: bool = False) -> None:
        self._partial += data
        if b"\n" in data or final or len(self._partial) > MAX_LOG:
            *lines, self._partial = self._partial.split(b"\n")
            if final or len(self._partial) > MAX_LOG:
                lines, self._partial = [*lines, self._partial], bytearray()
            for line in filter(None, lines):
                self._sink(storable(line.decode(errors="replace")))


class Result:
    """The agent's standard output, up to the limit."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._size = 0

    def write(self, text: str) -> None:
        if self._size < MAX_RESULT:
            self._pieces.append(text[: MAX_RESULT - self._size])
        self._size += len(text)

    def __str__(self) -> str:
        text, lost = "".join(self._pieces), self._size - MAX_RESULT
        return f"{text}\n[result cut at 1 MB: {lost:,} more characters]" if lost > 0 else text


class Log:
    """Written by the attempt's thread, and read by its heartbeat's."""

    def __init__(self) -> None:
        self.tail = ""
        """The end of what the current command has printed."""
        self._lock = threading.Lock()
        self._unsent: list[str] = []
        self._sent = 0
        self._size = 0

    def write(self, text: str) -> None:
        self.tail = (self.tail + text)[-_TAIL:]
        with self._lock:
            if (room := MAX_LOG - self._size) >= 0:
                self._unsent.append(text[:room])
                if len(text) > room:
                    self._unsent.append("\n[log cut at 50 MB]\n")
            self._size += len(text)

    def remark(self, words: str) -> None:
        """The worker's own words, among the agent's."""
        self.write(f"wavelease: {words}\n")

    @property
    def waiting(self) -> bool:
        return bool(self._unsent)

    def peek(self, most: int) -> tuple[int, str]:
        """The oldest unsent text, and its offset."""
        with self._lock:
            text = "".join(self._unsent)
            self._unsent = [text] if text else []
            return self._sent, text[:most]

    def delivered(self, length: int) -> None:
        with self._lock:
            rest = "".join(self._unsent)[length:]
            self._unsent = [rest] if rest else []
            self._sent += length
