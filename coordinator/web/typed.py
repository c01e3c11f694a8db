"""Reads what people type into the board's fields."""

import re
from typing import Annotated

from fastapi import Query

Typed = Annotated[str, Query(max_length=500, pattern=r"^[^\x00]*$")]


def amount(text: str) -> str:
    """`$2.50`, `2,50` and `10,000` as a program reads them. Other text is left to be refused."""
    plain = re.sub(r"[\s$_]", "", text)
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", plain):
        return plain.replace(",", "")
    return plain.replace(",", ".") if re.fullmatch(r"\d*,\d{1,2}", plain) else plain


def paths(text: str) -> list[str]:
    """One a line."""
    return [line.strip() for line in text.split("\n") if line.strip()]
