"""Reads JSON with comments and trailing commas, and adds to it without rewriting what is there."""

import json
import re
from collections.abc import Iterator, Mapping

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_COMMENT = r"//[^\r\n]*|/\*(?s:.*?)\*/"
_NO_BREAK_SPACE = r"[\xa0\u2007\u202f]"
_TRAILING_COMMA = r"(?<![\s{\[,])\s*+,(?=\s*+[}\]])"
_SEPARATORS = re.compile(r"[\s:,]*")
_DECODER = json.JSONDecoder()


def load(text: str) -> object:
    return json.loads(_plain(_with_object(text)))


def with_members(text: str, key: str, members: Mapping[str, object]) -> str:
    """Adds them to the object under the top-level `key`, which may be missing or null."""
    text = _blanked(_with_object(text), _NO_BREAK_SPACE)  # Outside a string, it is not JSON.
    plain = _plain(text)
    indent = re.search(r'^[ \t]+(?=")', plain, re.MULTILINE)
    step = indent[0] if indent else "  "
    if not (span := dict(_top_level_values(plain)).get(key)):
        return _appended(text, plain.rindex("}"), {key: members}, step, margin="")
    start, end = span
    if plain[start:end] == "null":
        text, end = f"{text[:start]}{{}}{text[end:]}", start + 2
    return _appended(text, end - 1, members, step, margin=step)


def _with_object(text: str) -> str:
    """A file that is empty, or has only comments, stands for an empty object."""
    return text if _plain(text).strip() else f"{text.rstrip()}\n{{}}\n".lstrip()


def _top_level_values(plain: str) -> Iterator[tuple[str, tuple[int, int]]]:
    """Each key, with where its value starts and ends."""
    end = plain.index("{") + 1
    while plain[start := _past_separators(plain, end)] != "}":
        key, end = _DECODER.raw_decode(plain, start)
        _, end = _DECODER.raw_decode(plain, start := _past_separators(plain, end))
        yield key, (start, end)


def _past_separators(plain: str, start: int) -> int:
    separators = _SEPARATORS.match(plain, start)
    assert separators
    return separators.end()


def _appended(text: str, brace: int, members: Mapping[str, object], step: str, margin: str) -> str:
    """Before the closing brace, and after any comment, which stays beside what it is about."""
    code = _blanked(text[:brace], _COMMENT).rstrip()
    comma, comments = "" if code[-1] in "{," else ",", text[len(code) : brace].rstrip()
    added = json.dumps(members, indent=step, ensure_ascii=False)[1:].replace("\n", f"\n{margin}")
    return text[: len(code)] + comma + comments + added + text[brace + 1 :]


def _plain(text: str) -> str:
    return _blanked(_blanked(text, f"{_COMMENT}|{_NO_BREAK_SPACE}"), _TRAILING_COMMA)


def _blanked(text: str, pattern: str) -> str:
    """With spaces for what matches outside strings and comments, so that all keeps its place."""
    return re.sub(
        f"({pattern})|{_STRING}|{_COMMENT}",
        lambda found: re.sub(".", " ", found[0]) if found[1] else found[0],
        text,
    )
