"""Cuts lists into pages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from wavelease.api.report import Page
from wavelease.errors import invalid

R = TypeVar("R")
T = TypeVar("T")

MAX_PAGE = 1_000


@dataclass(frozen=True)
class Window:
    after: str | None = None
    limit: int = 100

    @property
    def probe(self) -> int:
        """How many rows to fetch: one more than is shown tells whether another page follows."""
        return self.limit + 1

    @property
    def after_number(self) -> int:
        if self.after is None:
            return -1
        if not (self.after.isascii() and self.after.isdigit() and len(self.after) < 19):
            raise invalid("`after` must be an earlier page's `next`.")
        return int(self.after)

    def page(
        self,
        rows: Sequence[R],
        cursor: Callable[[R], object],
        views: Callable[[Sequence[R]], list[T]],
    ) -> Page[T]:
        shown = rows[: self.limit]
        more = len(rows) > self.limit
        return Page(items=views(shown), next=str(cursor(shown[-1])) if more else None)

    def slice(self, items: Sequence[T]) -> Page[T]:
        """A page of a list that is short enough to be read whole."""
        rows = list(enumerate(items))[self.after_number + 1 :]
        return self.page(rows, lambda row: row[0], lambda shown: [item for _, item in shown])
