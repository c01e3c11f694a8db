"""Renders Markdown. It makes no raw HTML, loads no picture, and hides none of the text."""

from collections.abc import Sequence
from functools import cache, lru_cache

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from wavelease.base.text import cut, printable

_LONGEST = 200_000
_SCHEMES = ("https://", "http://", "mailto:")


def rendered(text: str | None) -> Markup:
    return _rendered(printable(cut(text or "", _LONGEST)))


@lru_cache(200)  # An open page asks for the same again and again.
def _rendered(text: str) -> Markup:
    parser = _parser()
    tokens = parser.parse(text)
    _tame(tokens)
    return Markup(parser.renderer.render(tokens, parser.options, {}))


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("js-default", {"breaks": True, "maxNesting": 20})
    return parser.disable(["image", "reference", "entity"])


def _tame(tokens: Sequence[Token]) -> None:
    for token in tokens:
        token.attrs.pop("style", None)  # The content security policy forbids it.
        if token.type in ("heading_open", "heading_close"):
            token.tag = "h3" if token.tag in ("h1", "h2") else "h4"
        elif token.type == "link_open":
            href = str(token.attrs["href"])
            # An agent's relative links are to files of its checkout.
            is_outside = href.lower().startswith(_SCHEMES)
            token.attrs = {
                "title": href,
                **({"href": href, "rel": "noreferrer"} if is_outside else {}),
            }
        _tame(token.children or ())
