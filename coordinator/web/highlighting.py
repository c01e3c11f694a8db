"""Colours a diff's lines. A lexer can take for ever on odd text, so it runs apart, with a limit."""

import json
import re
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from unicodedata import category

from markupsafe import Markup, escape

from coordinator.features.reviewing.hunks import Line, lines_of

_PATIENCE = 3
_AT_ONCE = threading.Semaphore(2)
_UNUSUAL = re.compile("[^\t -~]")
_BLANKS = "\u034f\u115f\u1160\u3164\uffa0"

Row = tuple[Line, Markup]


def coloured(files: Sequence[tuple[str, str]]) -> list[list[Row]]:
    """From each file's path and hunks."""
    lines = [
        [line._replace(text=revealed(line.text)) for line in lines_of(hunks)] for _, hunks in files
    ]
    sides = [(n, side) for n, its in enumerate(lines) for side in _sides(its)]
    texts = [
        (files[n][0].rpartition("/")[2], "".join(f"{lines[n][at].text}\n" for at in side))
        for n, side in sides
    ]
    rows = [[(line, escape(line.text)) for line in its] for its in lines]
    for (n, side), (_, text), pieces in zip(sides, texts, _lexed(texts), strict=False):
        if "".join(piece for _, piece in pieces) == text:
            for at, html in zip(side, _as_lines(pieces), strict=False):
                rows[n][at] = lines[n][at], html
    return rows


def revealed(text: str) -> str:
    """With a mark for each character that could make code or a name read as other than it is."""

    def shown(found: re.Match[str]) -> str:
        is_unseen = found[0] in _BLANKS or category(found[0]) in ("Cc", "Cf", "Zl", "Zp")
        return f"\u27e8U+{ord(found[0]):04X}\u27e9" if is_unseen else found[0]

    return _UNUSUAL.sub(shown, text)


def _sides(lines: list[Line]) -> Iterator[list[int]]:
    """Each hunk as it was, and as it is."""
    heads = [at for at, line in enumerate(lines) if line.text.startswith("@@") and not line.number]
    for first, last in zip(heads, [*heads[1:], len(lines)], strict=False):
        if any(lines[at].kind == "removed" for at in range(first, last)):
            yield [at for at in range(first, last) if lines[at].old]
        yield [at for at in range(first, last) if lines[at].new]


def _lexed(texts: list[tuple[str, str]]) -> list[list[tuple[str, str]]]:
    """Nothing, if it takes too long."""
    if not (texts and _AT_ONCE.acquire(timeout=_PATIENCE)):
        return []
    program = [sys.executable, "-P", str(Path(__file__).with_name("lexing.py"))]
    try:
        given = json.dumps(texts).encode()
        done = subprocess.run(
            program, input=given, capture_output=True, timeout=_PATIENCE, check=True
        )
        return list(json.loads(done.stdout))
    except subprocess.SubprocessError:
        return []
    finally:
        _AT_ONCE.release()


def _as_lines(pieces: list[tuple[str, str]]) -> Iterator[Markup]:
    line = list[str]()
    for name, piece in pieces:
        for number, part in enumerate(piece.split("\n")):
            if number:
                yield Markup("".join(line))
                line = []
            line.append(
                f'<span class="{name}">{escape(part)}</span>' if name and part else escape(part)
            )
