"""A program that colours code: `[[file name, text]]` in, and each text's `[[class, piece]]` out."""

import json
import sys
from contextlib import suppress
from functools import cache

from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.util import ClassNotFound

_CLASSES = {
    token.Comment: "c",
    token.Keyword: "k",
    token.Operator.Word: "k",
    token.String: "s",
    token.Number: "n",
    **dict.fromkeys((token.Name.Function, token.Name.Class, token.Name.Tag), "f"),
    **dict.fromkeys((token.Name.Decorator, token.Generic.Heading, token.Generic.Subheading), "f"),
}


@cache
def _lexer(name: str) -> Lexer | None:
    with suppress(ClassNotFound):
        return get_lexer_for_filename(name, stripnl=False)
    return None


@cache
def _class(kind: token._TokenType) -> str:
    return next(
        (name for family, name in _CLASSES.items() if token.is_token_subtype(kind, family)), ""
    )


def _pieces(name: str, text: str) -> list[tuple[str, str]]:
    stem, _, suffix = name.rpartition(".")
    # Each look-up goes through all lexers. A few files, such as CMakeLists.txt, go by their name.
    lexer = _lexer(f"any.{suffix}" if stem and suffix != "txt" else name)
    return [(_class(kind), piece) for kind, piece in lexer.get_tokens(text)] if lexer else []


if __name__ == "__main__":
    json.dump([_pieces(name, text) for name, text in json.load(sys.stdin)], sys.stdout)
