"""Finds a quote in a text, allowing for how it was typeset and for nothing else."""

import re
import unicodedata
from collections.abc import Iterator

import re2

from wavelease.base.decoding import with_unix_line_ends

# Not NFKC, which would make 102 of ten squared. PDFium marks a hyphen at a line's end as U+FFFE.
_SPELLED = {chr(code): unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_SPELLED |= {"\ufffe": "-\n", "\x02": "-\n", "\xad\n": "-\n", "\xad": "", "\u200b": "", "\0": ""}
_SPELLED |= dict.fromkeys("\xa0\u2002\u2003\u2007\u2009\u200a\u202f", " ")
_TYPESET = re.compile("|".join(_SPELLED))
_HYPHENS = "-\u2010\u2011\u2012\u2013\u2014\u2212"
_ALIKE = {one: f"[{kin}]" for kin in (_HYPHENS, "'\u2018\u2019", '"\u201c\u201d') for one in kin}
_SPACE = r"[\s\p{Z}]"
_HYPHENATED = rf"(?:[{_HYPHENS}][ \t]*\n{_SPACE}*)?"


def plain(text: str) -> str:
    """As sources are stored."""
    text = unicodedata.normalize("NFC", with_unix_line_ends(text))
    return _TYPESET.sub(lambda found: _SPELLED[found[0]], text)


def places(quote: str, text: str) -> Iterator[tuple[int, int]]:
    """Where it stands as whole words, so that `can` is not found in `cannot`."""
    for found in re2.finditer(_pattern(quote), text):
        start, stop = found.span()
        if not (_is_within_a_word(text, start) or _is_within_a_word(text, stop)):
            yield start, stop


def _pattern(quote: str) -> str:
    parts, last = [], ""
    for broken, gap, character in re.findall(
        r"((?<=[^\W\d])-\n\s*)?(\s*)(\S)", plain(quote).strip()
    ):
        if broken:
            parts.append(f"(?:[{_HYPHENS}]{_SPACE}*)?")
        elif _is_spaced(last) and _is_spaced(character):
            parts.append(f"{_SPACE}+" if gap else _HYPHENATED * last.isalpha())
        elif last:
            parts.append(f"{_SPACE}*")
        parts.append(_ALIKE.get(last := character) or f"\\x{{{ord(character):x}}}")
    return "".join(parts)


def _is_spaced(character: str) -> bool:
    """Whether it is part of a word, in a script that has spaces between those."""
    is_unspaced = "\u0e00" <= character <= "\u0eff" or "\u2e80" <= character <= "\u9fff"
    return character.isalnum() and not is_unspaced


def _is_within_a_word(text: str, at: int) -> bool:
    around = text[max(at - 1, 0) : at + 1]
    return len(around) == 2 and all(map(_is_spaced, around))
