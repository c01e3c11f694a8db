"""Makes text from plans and agents safe to store and to show."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def storable(text: str) -> str:
    """Replace what PostgreSQL or UTF-8 cannot hold."""
    return _UNSTORABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Take out what would steer a terminal."""
    return _CONTROL.sub("\ufffd", _COLOUR.sub("", storable(text)).replace("\r\n", "\n"))


def cut(text: str, limit: int) -> str:
    """Keep both ends of a text over `limit` characters, and say what is missing."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - 2 * half} characters cut]\n{text[len(text) - half :]}"


def headline(text: str, limit: int = 120) -> str:
    """The first line, shortened to fit."""
    line = text.strip().partition("\n")[0]
    return line if len(line) <= limit else line[: limit - 3] + "..."


def listed(names: Iterable[str], most: int = 10) -> str:
    """`a, b, c and 7 more`."""
    items = list(names)
    shown = ", ".join(items[:most])
    return f"{shown} and {len(items) - most} more" if len(items) > most else shown


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A hint to append to an "unknown name" message, or nothing if no choice is near."""
    nearest = get_close_matches(word[:100], list(choices), n=1)
    return f"; did you mean {nearest[0]!r}?" if nearest else ""
