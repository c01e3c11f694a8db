"""Makes plain spaces of the no-break ones in YAML's layout, and keeps those inside its values.

Web pages, chats and some keyboards put them there, where nobody can see them.
"""

import re
from collections.abc import Iterator

_NO_BREAK = "\xa0\u2007\u202f"
_PLAIN = str.maketrans(dict.fromkeys(_NO_BREAK, " "))
_GAP = f"[ {_NO_BREAK}]"
_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^']|'')*+'"""
_KEY = rf"{_QUOTED}|[\w.$<-]++"
# What stands before a line's value: its indent, dashes, a key and an anchor.
_LEAD = re.compile(
    rf"(?P<dashes>{_GAP}*+(?:(?:---|(?P<dash>-))(?:{_GAP}++|$))*+)"
    rf"(?:(?P<key>{_KEY}){_GAP}*+:(?:{_GAP}++|$))?(?:&\S++{_GAP}*+)?"
)
_MARGINS = re.compile(rf"^{_GAP}++|(?<!{_GAP}){_GAP}++(?=$|#{_GAP})", re.MULTILINE)
_SCALAR = rf"{_QUOTED}|[^\s,\[\]{{}}]++(?:{_GAP}++[^\s,\[\]{{}}]++)*+"
_IN_BRACKETS = re.compile(
    rf"({_KEY})({_GAP}*+:{_GAP}*+)({_SCALAR})?|({_SCALAR})|({_GAP}++)", re.DOTALL
)


def with_plain_layout(text: str) -> str:
    if not any(space in text for space in _NO_BREAK):
        return text
    return "\n".join(_entries(text.split("\n")))


def _entries(lines: list[str]) -> Iterator[str]:
    """Each is a line, with those below it over which its value runs on."""
    start, column = 0, -1
    while start < len(lines):
        lead, end = _LEAD.match(lines[start]), start + 1
        assert lead
        if lead["key"] or lead["dash"]:
            column = lead.start("key" if lead["key"] else "dash")
        value = lines[start][lead.end() :]
        if value and not value.startswith("#"):
            while end < len(lines) and (not lines[end].strip() or _indent(lines[end]) > column):
                end += 1
        before, key = lead["dashes"], lead["key"] or ""
        after = lead[0][len(before + key) :]
        layout = before.translate(_PLAIN) + key + after.translate(_PLAIN)
        yield layout + _value(value, lines[start + 1 : end], column)
        start = end


def _value(first: str, below: list[str], column: int) -> str:
    if first.startswith(("|", ">")):
        stated = re.match(r".[-+]?(\d)", first)
        found = next((_indent(line) for line in below if line.strip()), 0)
        margin = column + int(stated[1]) if stated else found
        block = (line[:margin].translate(_PLAIN) + line[margin:] for line in below)
        return "\n".join([first.translate(_PLAIN), *block])
    if first.startswith(("[", "{", '"', "'")):
        indented = (" " * _indent(line) + line[_indent(line) :] for line in below)
        return _IN_BRACKETS.sub(_around_scalars, "\n".join([first, *indented]))
    return _MARGINS.sub(lambda gap: gap[0].translate(_PLAIN), "\n".join([first, *below]))


def _around_scalars(found: re.Match[str]) -> str:
    key, colon, value, item, gap = found.groups("")
    return key + colon.translate(_PLAIN) + value + item + gap.translate(_PLAIN)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(f" {_NO_BREAK}"))
