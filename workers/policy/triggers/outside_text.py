"""Leaves of a text from outside only what the person who let it in could see."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from html.parser import HTMLParser

from markdown_it import MarkdownIt
from markdown_it.token import Token

from wavelease.base.text import cut

_LONGEST = 30_000
_MARKDOWN = MarkdownIt("commonmark")
_FILLERS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u3164\uffa0\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)
# One that is never closed hides all that follows.
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)|<\?[^>]*>?", re.DOTALL)


def visible(text: str) -> str:
    seen = (
        c for c in text if c in "\n\t" or unicodedata.category(c) not in ("Cc", "Cf", "Cs", "Co")
    )
    return cut(_FILLERS.sub("", "".join(seen)), _LONGEST)


def as_rendered(markdown: str) -> str:
    """Written anew from what is shown: no comment, tag, link definition, title or `alt` is."""
    return visible("".join(_shown(_MARKDOWN.parse(markdown)))).strip()


def _shown(tokens: Sequence[Token]) -> Iterator[str]:
    targets = list[str]()
    for token in tokens:
        match token.type:
            case "text":
                yield token.content
            case "inline":
                yield from (*_shown(token.children or ()), "\n")
            case "fence" | "code_block":
                language = re.match(r"[\w+#-]{0,20}", token.info.strip())
                yield f"```{language[0] if language else ''}\n{token.content}```\n\n"
            case "code_inline":
                yield f"`{token.content}`"
            case "html_block":
                yield _Words(token.content).text
            case "link_open":
                targets.append("" if token.markup == "autolink" else f" ({token.attrs['href']})")
            case "link_close":
                yield targets.pop()
            case "image":
                yield f"(a picture: {token.attrs['src']})"
            case "softbreak" | "hardbreak" | "heading_close" | "paragraph_close":
                yield "" if token.hidden else "\n"
            case "heading_open" | "list_item_open" | "blockquote_open":
                yield f"{token.info}{token.markup} "
            case "em_open" | "em_close" | "strong_open" | "strong_close":
                yield token.markup


class _Words(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.text = ""
        self.feed(_COMMENT.sub("", html))
        self.close()

    def handle_data(self, data: str) -> None:
        self.text += data
