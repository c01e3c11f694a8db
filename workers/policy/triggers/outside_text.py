"""Leaves of a text from outside only what the person who let it in could see."""

import re
import unicodedata

from wavelease.base.text import cut

_LONGEST = 30_000
# A forge shows no comment, link definition, picture's description or attribute.
_HIDDEN = re.compile(
    r"<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)|^ {0,3}\[[^\]\n]{1,999}\]:[^\n]*"
    r"|(?<=!\[)[^\]]{1,9999}(?=\]\()",
    re.DOTALL | re.MULTILINE,
)
_ATTRIBUTES = re.compile(r"""\s(?:alt|title|aria-[\w-]+|data-[\w-]+)\s*=\s*(?:"[^"]*"|'[^']*')""")
_TAG = re.compile(r"<[a-zA-Z][^<>]*>")
_FILLERS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u3164\uffa0\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)


def visible(text: str) -> str:
    seen = (
        c for c in text if c in "\n\t" or unicodedata.category(c) not in ("Cc", "Cf", "Cs", "Co")
    )
    return cut(_FILLERS.sub("", "".join(seen)), _LONGEST)


def as_rendered(markdown: str) -> str:
    shown = _HIDDEN.sub("", markdown)
    return visible(_TAG.sub(lambda tag: _ATTRIBUTES.sub("", tag[0]), shown)).strip()
