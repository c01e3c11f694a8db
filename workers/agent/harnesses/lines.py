"""Reads the JSON lines that agents print, and words what they did for the log."""

import json
import re
from typing import Any

from wavelease.base.text import headline
from wavelease.harness import Turn

Event = dict[str, Any]

_LINES_SHOWN = 6


def parse(line: str | bytes) -> Event:
    """Empty for a line that is no JSON object."""
    try:
        event = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return event if isinstance(event, dict) else {}


def words(text: str) -> str:
    """A line that quotes something must not pass for an action. As Markdown, it reads the same."""
    return re.sub(r"(?m)^> ", " > ", text)


def action(turn: Turn, tool: str, arguments: object) -> str:
    if isinstance(arguments, dict):
        telling = ("command", "file_path", "path", "pattern", "url", "query", "description")
        main = next((arguments[key] for key in telling if key in arguments), None)
        arguments = main or json.dumps(arguments, ensure_ascii=False)
    return f"> {tool} {headline(turn.mask(str(arguments or '')), 300)}".rstrip()


def output(turn: Turn, text: str) -> str:
    """Its start, indented. The raw log has all of it."""
    lines = turn.mask(text).strip().splitlines()
    shown = [line[:300] for line in lines[:_LINES_SHOWN]]
    more = [f"... {len(lines) - _LINES_SHOWN} more lines"] if len(lines) > _LINES_SHOWN else []
    return "\n".join(f"    {line}" for line in shown + more)
