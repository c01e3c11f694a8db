"""Tells an attempt's log as a conversation: what its agent said and did, and was told."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from coordinator.views.task_details import Said

_TO_LINE_START = re.compile(r"\x1b\[[01]?G")
_ESCAPE = re.compile(r"\x1b(\[[0-?]*[@-~]|\(B)")


@dataclass
class Turn:
    at: int
    """Where it begins in the log."""
    kind: Literal["words", "action", "message"]
    lines: list[str] = field(default_factory=list)
    """An action's first is its tool and arguments, and the others are its output."""
    message: Said | None = None


def turns(log: str, start: int, messages: Sequence[Said]) -> Iterator[Turn]:
    """A harness writes an action as `> TOOL ARGUMENTS`, and indents its output."""
    waiting, turn, at = list(messages), None, start
    for line in log.split("\n"):
        is_action = line.startswith("> ")
        is_output = turn and turn.kind == "action" and line.startswith("    ")
        has_heard = waiting and waiting[0].at <= at and not is_output
        if turn and (is_action or has_heard or (turn.kind == "action" and not is_output)):
            yield turn
            turn = None
        while has_heard and waiting and waiting[0].at <= at:
            yield Turn(at, "message", message=waiting.pop(0))
        if line.strip() or turn:
            turn = turn or Turn(at, "action" if is_action else "words")
            turn.lines.append(as_on_a_terminal(line[2 if is_action else 4 if is_output else 0 :]))
        at += len(line) + 1
    yield from [turn] if turn else []
    yield from (Turn(at, "message", message=one) for one in waiting)


def as_on_a_terminal(log: str) -> str:
    """Of a line that a progress bar has written over and over, only the last state."""
    log = _ESCAPE.sub("", _TO_LINE_START.sub("\r", log))
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in log.split("\n"))
