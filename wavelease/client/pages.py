"""Reads a list that comes in pages."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from wavelease.api.report import Page

T = TypeVar("T")


def every(fetch: Callable[..., Page[T]], *args: object, **kwargs: object) -> Iterator[T]:
    """The items of all pages."""
    page = fetch(*args, **kwargs)
    yield from page.items
    while page.next:
        page = fetch(*args, **{**kwargs, "after": page.next})
        yield from page.items
