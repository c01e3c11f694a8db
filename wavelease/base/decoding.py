"""Turns the files that users write into text, however they were saved or pasted."""

import re

from wavelease.errors import PlanError, Problem

_LIKELY = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_NOT_TEXT = (
    "this has control characters, or is not text in UTF-8, UTF-16 or Windows-1252; "
    "save the file as UTF-8"
)
_FENCE = re.compile(r"(\s*)(`{3,}+|~{3,}+)([^`]*)")


def decode(content: bytes, file: str | None) -> str:
    # Not charset-normalizer, which takes some short UTF-8 files for Windows-1252.
    import chardet  # Slow to load, and most commands read no file.

    found = chardet.detect(content, include_encodings=_LIKELY, max_bytes=len(content) + 1)
    try:
        if found["encoding"]:
            return content.decode(found["encoding"]).lstrip("\ufeff").removesuffix("\x1a")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise PlanError([Problem(_NOT_TEXT, file, line)]) from None
    raise PlanError([Problem(_NOT_TEXT, file)])


def with_unix_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def unfenced(text: str) -> str:
    """What was copied from a chat is often all one code block. Lines keep their numbers."""
    if not text.lstrip().startswith(("```", "~~~")):
        return text
    lines = text.split("\n")
    written = [number for number, line in enumerate(lines) if line.strip()]
    if not (opener := _FENCE.fullmatch(lines[written[0]])):
        return text
    fences = {
        number: fence
        for number in written[1:]
        if (fence := _FENCE.fullmatch(lines[number])) and fence[2].startswith(opener[2])
    }
    if written[-1] not in fences or fences[written[-1]][3].strip():
        return text
    # A Markdown file may begin with one code block and end with another.
    number, second = next(iter(fences.items()))
    closes = not second[3].strip() and len(second[1]) <= len(opener[1])
    if number == written[-1] or not closes or opener[3].strip() in ("markdown", "md"):
        lines[written[0]] = lines[written[-1]] = ""
    return "\n".join(lines)
