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
_SINGLE, _DOUBLE = "'\u2018\u2019\u201a", '"\u201c\u201d\u201e\xab\xbb'
_ALIKE = {one: f"[{kin}]" for kin in (_HYPHENS, _SINGLE, _DOUBLE) for one in kin}
_SPACE = r"(?:\n[ \t]*>+|[\s\p{Z}])"  # Also in a Markdown quotation.
# In a script that has spaces between words.
_LETTER = r"(?:[\u0300-\u036f]|(?![\u0e00-\u0eff\u2e80-\u9fff])[^\W_])"
_WORD = re.compile(
    rf"(?:[-\u2212]?\.?(?=\d))?{_LETTER}"
    rf"(?:{_LETTER}|(?:['\u2019^]|[-\u2010\u2011](?:[ \t]*\n\s*)?)(?={_LETTER})"
    r"|(?<=\d)[.,](?=\d))*"
)
AROUND = 100
"""So much of the text on each side shows whether a word goes on."""
_HYPHENATED = rf"(?:[{_HYPHENS}][ \t]*\n{_SPACE}*)?"
_QUIETLY = re2.Options()
_QUIETLY.log_errors = False


def plain(text: str) -> str:
    """As sources are stored."""
    text = unicodedata.normalize("NFC", with_unix_line_ends(text))
    return _TYPESET.sub(lambda found: _SPELLED[found[0]], text)


def places(quote: str, text: str) -> Iterator[tuple[int, int]]:
    """Where it stands as whole words, so that `safe` is not found in `un-safe`, nor 5 in 2.5."""
    pattern = re2.compile(_pattern(quote), _QUIETLY)
    re2.purge()  # Its cache would keep megabytes for each of the last hundred quotes.
    for found in pattern.finditer(text):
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
    return bool(re.fullmatch(_LETTER, character))


def _is_within_a_word(text: str, at: int) -> bool:
    words = _WORD.finditer(text, max(at - AROUND, 0), at + AROUND)
    return any(word.start() < at < word.end() for word in words)
