"""Reads the lines that a command appends to WAVELEASE_REPORT, as it appends them."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from wavelease.api.decisions import Question
from wavelease.api.report import Finding
from wavelease.api.spending import Usage
from wavelease.api.wire import MAX_FINDING, MAX_FINDINGS
from wavelease.base.money import to_micro
from wavelease.base.text import cut, headline, storable
from wavelease.errors import invalid_request
from workers.agent.process.output import masked_json

_MAX_LINE = 1_000_000
_MOST_WARNINGS = 20

_Count = Annotated[int, Field(ge=0, le=10**12, strict=True)]


class _UsageLine(BaseModel, extra="forbid"):
    usd: float | None = Field(None, ge=0, le=10**6, allow_inf_nan=False, strict=True)
    tokens: _Count = 0
    input_tokens: _Count = 0
    cached_input_tokens: _Count = 0
    output_tokens: _Count = 0

    def increment(self) -> Usage:
        parts = self.model_dump(exclude={"usd", "tokens"})
        tokens = max(self.tokens, sum(parts.values()))
        unpriced = tokens if self.usd is None else 0
        micro_usd = to_micro(self.usd or 0)
        return Usage(micro_usd=micro_usd, tokens=tokens, unpriced_tokens=unpriced, **parts)


class _RetryAfter(BaseModel):
    retry_after: float = Field(ge=0, allow_inf_nan=False, strict=True)


class ReportFile:
    def __init__(
        self,
        path: Path,
        mask: Callable[[str], str],
        on_usage: Callable[[Usage], None],
        warn: Callable[[str], None],
    ) -> None:
        self.path = path
        self.question: Question | None = None
        self.bad_question: str | None = None
        self.findings: list[Finding] = []
        self.retry_after = 0.0
        self._mask = mask
        self._on_usage = on_usage
        self._warn = warn
        self._warnings = 0
        self._offset = 0
        self._partial = b""

    def read(self, to_the_end: bool = False) -> bool:
        """Take in what is new. Returns whether there was anything."""
        try:
            size = self.path.stat().st_size
            if size < self._offset:  # Written with `>`.
                self._offset, self._partial = 0, b""
            new = self._read_from(self._offset) if size > self._offset else b""
        except OSError:
            new = b""
        self._offset += len(new)
        *lines, self._partial = (self._partial + new).split(b"\n")
        more = len(new) == _MAX_LINE
        if (to_the_end and not more) or len(self._partial) > _MAX_LINE:
            lines, self._partial = [*lines, self._partial], b""
        for line in filter(bytes.strip, lines):
            self._take(line)
        if to_the_end and more:
            self.read(to_the_end)
        return bool(new)

    def _read_from(self, offset: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(offset)
            return file.read(_MAX_LINE)

    def _take(self, line: bytes) -> None:
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):
            entry = None
        if not isinstance(entry, dict):
            self._ignore(line, "it is not a JSON object")
            return
        for key, value in entry.items():
            try:
                self._take_one(key, value)
            except (ValueError, RecursionError) as error:
                why = str(
                    invalid_request(error.errors()) if isinstance(error, ValidationError) else error
                )
                self.bad_question = why if key == "ask" else self.bad_question
                self._ignore(line, why)

    def _take_one(self, key: str, value: object) -> None:
        if key == "usage":
            self._on_usage(_UsageLine.model_validate(value).increment())
        elif key == "ask":
            self.question = self.question or Question.model_validate(masked_json(value, self._mask))
        elif key == "finding":
            finding = Finding.model_validate(masked_json(value, self._mask))
            finding.text = cut(finding.text, MAX_FINDING)
            # Past the limit it is the mildest that go, so that no P0 is lost.
            self.findings = sorted([*self.findings, finding], key=lambda f: f.severity)[
                :MAX_FINDINGS
            ]
        elif key == "retry_after":
            self.retry_after = min(_RetryAfter.model_validate({key: value}).retry_after, 86_400)
        else:
            raise ValueError("its key is none of usage, ask, finding and retry_after")

    def _ignore(self, line: bytes, why: str) -> None:
        self._warnings += 1
        if self._warnings <= _MOST_WARNINGS:
            shown = headline(self._mask(line.decode(errors="replace")))
            self._warn(
                storable(f"ignored a report line ({headline(self._mask(why), 300)}): {shown}")
            )
