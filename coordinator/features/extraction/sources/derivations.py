"""Computes a number from a table, and says which rows it came from."""

import csv
import re
import statistics
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import chain
from typing import NamedTuple

from wavelease.api.extraction import Derivation
from wavelease.base.text import headline, listed
from wavelease.errors import Code, WaveleaseError

_NUMBER = re.compile(r"[-+]?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:[eE][-+]?\d{1,2})?")
_OPS: dict[str, Callable[[list[Decimal]], Decimal]] = {
    "sum": lambda values: sum(values, Decimal()),
    "mean": statistics.mean,
    "median": statistics.median,
    "min": min,
    "max": max,
}
_MOST_RANGES = 20


class Derived(NamedTuple):
    value: Decimal
    rows: str
    """As a spreadsheet numbers them, where the header is row 1."""

    def bears_out(self, quote: str) -> bool:
        """It may be rounded."""
        if (said := _number(quote)) is None:
            return False
        places = min(int(said.as_tuple().exponent), 0)
        return abs(said - self.value) <= Decimal(5).scaleb(places - 1)


def in_words(how: Derivation) -> str:
    conditions = " and ".join(f"{name} is {_as_text(value)}" for name, value in how.where.items())
    return f"{how.op} of {how.column or 'rows'}{f' where {conditions}' * bool(conditions)}"


def compute(lines: Iterator[str], how: Derivation) -> Derived:
    """Empty cells are left out."""
    rows, values, ranges = _rows(lines), list[Decimal](), list[list[int]]()
    header = next(rows, (0, []))[1]
    conditions = [(_column(header, name), _as_text(value)) for name, value in how.where.items()]
    column, count = _column(header, how.column) if how.column else None, 0
    for number, cells in rows:
        if any(cells[len(header) :]):
            raise _invalid(f"Row {number} has more cells than the header")
        cells += [""] * (len(header) - len(cells))
        is_wanted = all(_is_same(cells[at], value) for at, value in conditions)
        if not is_wanted or (column is not None and not cells[column]):
            continue
        if column is not None and how.op != "count":
            if (value := _number(cells[column])) is None:
                raise _invalid(f"Row {number} has {headline(cells[column])!r}, which is no number")
            values.append(value)
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1][1] = number
        elif len(ranges) <= _MOST_RANGES:
            ranges.append([number, number])
        count += 1
    if not count and how.op != "count":
        raise _invalid(f"No row has a value for the {in_words(how)}")
    named = [f"{first}-{last}" if last > first else str(first) for first, last in ranges]
    cited = ", ".join(named[:_MOST_RANGES]) + f" and on, {count:,} in all" * bool(
        named[_MOST_RANGES:]
    )
    return Derived(Decimal(count) if how.op == "count" else _OPS[how.op](values), cited or "none")


def _rows(lines: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
    begun = [next(lines, "")]
    while not begun[-1].strip() and (line := next(lines, None)) is not None:
        begun.append(line)
    reader = csv.reader(chain(begun, lines), delimiter=max(",;\t", key=begun[-1].count))
    try:
        for number, cells in enumerate(reader, 1):
            if any(stripped := [cell.strip() for cell in cells]):
                yield number, stripped
    except csv.Error as error:
        raise _invalid(f"Line {reader.line_num} is not CSV: {error}") from None


def _column(header: list[str], name: str) -> int:
    if header.count(name) != 1:
        raise _invalid(f"{name!r} is not one column; there are {listed(map(headline, header), 50)}")
    return header.index(name)


def _number(text: str) -> Decimal | None:
    return Decimal(text) if _NUMBER.fullmatch(text.strip()) else None


def _as_text(value: str | float) -> str:
    return value.strip() if isinstance(value, str) else f"{value:.15g}"


def _is_same(cell: str, wanted: str) -> bool:
    """1.0 is 1, but the code 01 is not."""
    is_decimal = "." in cell + wanted and _number(cell) is not None
    return cell == wanted or (is_decimal and _number(cell) == _number(wanted))


def _invalid(why: str) -> WaveleaseError:
    return WaveleaseError(Code.INVALID_REQUEST, f"{why}.")
