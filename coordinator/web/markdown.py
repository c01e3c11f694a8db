"""Renders Markdown. It makes no raw HTML, loads no picture, and hides none of the text."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from wavelease.base.text import cut, printable

_LONGEST = 200_000
_WORD = re.compile(r"[^\W_]+")
_SCHEMES = ("https://", "http://", "mailto:")


def rendered(text: str | None) -> Markup:
    return _rendered(printable(cut(text or "", _LONGEST)))


@lru_cache(200)  # An open page asks for the same again and again.
def _rendered(text: str) -> Markup:
    parser = _parser()
    tokens = parser.parse(text)
    _tame(tokens)
    html = parser.renderer.render(tokens, parser.options, {})
    # Markdown drops some words, such as a table's spare cells. A person may be answering them.
    if set(_WORD.findall(text)) <= set(_WORD.findall(html)):
        return Markup(html)
    return Markup('<p class="text">{}</p>').format(text)


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("js-default", {"breaks": True, "maxNesting": 20})
    return parser.disable(["image", "reference", "entity", "escape"])


def _tame(tokens: Sequence[Token]) -> None:
    opened = list[bool]()
    for at, token in enumerate(tokens):
        token.attrs.pop("style", None)  # The content security policy forbids it.
        if token.type in ("heading_open", "heading_close"):
            token.tag = "h3" if token.tag in ("h1", "h2") else "h4"
        elif token.type == "list_item_open" and token.info:
            token.attrs["value"] = token.info
        elif token.type == "link_open":
            href = str(token.attrs["href"])
            # An agent's relative links are to files of its checkout.
            outside = (
                {"href": href, "rel": "noreferrer"} if href.lower().startswith(_SCHEMES) else {}
            )
            token.attrs = {"title": href, **outside}
        elif token.tag in ("em", "strong"):
            if token.nesting > 0:
                opened.append(_is_part_of_a_name(tokens, at))
            if opened[-1] if token.nesting > 0 else opened.pop():
                token.type, token.content = "text", token.markup
        _tame(token.children or ())


def _is_part_of_a_name(tokens: Sequence[Token], at: int) -> bool:
    """As in `pkg/__init__.py` or `build/*/cache/*`."""
    before, after = tokens[at - 1].content[-1:] if at else "", tokens[at + 1].content[:1]
    return "_" in tokens[at].markup or before.isalnum() or bool({before, after} & {"/", "."})
