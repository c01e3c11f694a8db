"""A diff's files under their folders. Far from the page that is shown, a folder is one row."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from coordinator.features.reviewing.reading import Entry

_ALL_UP_TO = 300
_MOST_FOLDED = 40


class Row(NamedTuple):
    name: str
    page: int
    entries: Sequence[Entry]
    """Its one file, or all that are folded into it. A heading has none."""
    is_folded: bool = False


def rows(entries: Sequence[Entry], first: int, per_page: int) -> list[Row]:
    start, end = (0, len(entries)) if len(entries) <= _ALL_UP_TO else (first, first + per_page)
    found, folder = list(_folded(entries[:start], 0, per_page)), None
    for at, entry in enumerate(entries[start:end], start):
        above, _, name = entry.path.rpartition("/")
        if above != folder and (above or folder or found):
            found.append(Row(f"{above}/", at // per_page, ()))
        folder = above
        found.append(Row(name, at // per_page, [entry]))
    return [*found, *_folded(entries[end:], end, per_page)]


def _folded(entries: Sequence[Entry], at: int, per_page: int) -> Iterator[Row]:
    """By folders as deep as leaves few enough rows."""
    folders = [entry.path.split("/")[:-1] for entry in entries]
    for depth in (4, 3, 2, 1, 0):
        named = zip(("/".join(folder[:depth]) for folder in folders), entries, strict=True)
        groups = [(name, [e for _, e in theirs]) for name, theirs in groupby(named, itemgetter(0))]
        if len(groups) <= _MOST_FOLDED:
            break
    for folder, theirs in groups:
        yield Row(f"{folder}/" if depth else "\u2026", at // per_page, theirs, is_folded=True)
        at += len(theirs)
