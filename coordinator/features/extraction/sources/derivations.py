"""Computes a number from a table, and says which rows it came from."""

import csv
import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import chain, islice
from typing import NamedTuple

from coordinator.features.extraction.quotes import plain
from wavelease.api.extraction import Derivation
from wavelease.base.text import headline, listed
from wavelease.errors import invalid

_NUMBER = re.compile(r"[-+]?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:[eE][-+]?\d{1,2})?")
_OPS: dict[str, Callable[[list[Decimal]], Decimal]] = {
    "sum": lambda values: sum(values, Decimal()),
    "mean": statistics.mean,
    "median": statistics.median,
    "min": min,
    "max": max,
}
_MOST_RANGES = _LOOKED_AT = 20
_QUOTED = re.compile('"[^"]*"')
_TOTAL = re.compile(r"(?:grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)


class Derived(NamedTuple):
    value: Decimal
    rows: str
    """As a spreadsheet numbers them, where the header is row 1."""

    @property
    def in_digits(self) -> str:
        short = f"{self.value:.12g}"
        return short if self.bears_out(short) else f"{self.value:f}"

    def bears_out(self, quote: str) -> bool:
        """It may be rounded."""
        if (said := _number(quote)) is None:
            return False
        places = min(int(said.as_tuple().exponent), 0)
        return abs(said - self.value) <= Decimal(5).scaleb(places - 1)


def in_words(how: Derivation) -> str:
    conditions = " and ".join(f"{name} is {value}" for name, value in how.where.items())
    return f"{how.op} of {how.column or 'rows'}{f' where {conditions}' * bool(conditions)}"


def compute(lines: Iterator[str], how: Derivation) -> Derived:
    """Empty cells are left out."""
    rows, values, ranges = _rows(lines), list[Decimal](), list[list[int]]()
    header = next(rows, (0, []))[1]
    conditions = [(_column(header, plain(name)), value) for name, value in how.where.items()]
    column, count = _column(header, plain(how.column)) if how.column else None, 0
    for number, cells in rows:
        if any(cells[len(header) :]):
            raise invalid(f"Row {number} has more cells than the header.")
        cells += [""] * (len(header) - len(cells))
        is_wanted = all(_is_same(cells[at], value) for at, value in conditions)
        if not is_wanted or (column is not None and not cells[column]):
            continue
        if _TOTAL.fullmatch(cells[0]) and all(at for at, _ in conditions):
            raise invalid(
                f"Row {number} is a total, and would count twice. Choose rows with `where`."
            )
        if column is not None and how.op != "count":
            if (value := _number(cells[column])) is None:
                raise invalid(f"Row {number} has {headline(cells[column])!r}, which is no number.")
            values.append(value)
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1][1] = number
        elif len(ranges) <= _MOST_RANGES:
            ranges.append([number, number])
        count += 1
    if not count and how.op != "count":
        raise invalid(f"No row has a value for the {in_words(how)}.")
    named = [f"{first}-{last}" if last > first else str(first) for first, last in ranges]
    cited = ", ".join(named[:_MOST_RANGES]) + f" and on, {count:,} in all" * bool(
        named[_MOST_RANGES:]
    )
    return Derived(Decimal(count) if how.op == "count" else _OPS[how.op](values), cited or "none")


def _rows(lines: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
    """From the header on. Above that may stand a title, alone in the first column."""
    begun = list(islice(lines, _LOOKED_AT))

    def rows_alike(delimiter: str) -> int:
        widths = Counter(_QUOTED.sub("", line).count(delimiter) for line in begun)
        return max((rows for width, rows in widths.items() if width), default=0)

    delimiter = max("\t;,", key=rows_alike)
    reader = csv.reader(
        chain(begun, lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    try:
        stripped = ((n, [cell.strip() for cell in cells]) for n, cells in enumerate(reader, 1))
        rows = (row for row in stripped if any(row[1]))
        first = list(islice(rows, _LOOKED_AT))
        header = next((at for at, (_, cells) in enumerate(first) if any(cells[1:])), 0)
        yield from chain(first[header:], rows)
    except csv.Error as error:
        raise invalid(f"Line {reader.line_num} is not CSV: {error}.") from None


def _column(header: list[str], name: str) -> int:
    alike = [at for at, one in enumerate(header) if one.casefold() == name.casefold()]
    if len(found := [at for at in alike if header[at] == name] or alike) != 1:
        raise invalid(f"{name!r} is not one column; there are {listed(map(headline, header), 50)}.")
    return found[0]


def _number(text: str) -> Decimal | None:
    return Decimal(text) if _NUMBER.fullmatch(text.strip()) else None


def _is_same(cell: str, wanted: str | float) -> bool:
    """The number 1.1 is 1.10, but the text is not."""
    if isinstance(wanted, bool):
        return cell.casefold() == str(wanted).casefold()
    if isinstance(wanted, str):
        return cell == plain(wanted).strip()
    return _number(cell) == Decimal(str(wanted))
