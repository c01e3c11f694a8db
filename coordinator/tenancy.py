"""For which tenant the current request or job works. PostgreSQL confines its transactions to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class _Visit:
    """An object, as a thread gets only a copy of the context, and a page signs in on one."""

    tenant: str | None


_visit = ContextVar[_Visit | None]("visit", default=None)


@contextmanager
def confined_to(tenant: str | None) -> Iterator[None]:
    """None until `admit` is called."""
    token = _visit.set(_Visit(tenant))
    try:
        yield
    finally:
        _visit.reset(token)


def admit(tenant: str) -> None:
    visit = _visit.get()
    assert visit is not None
    visit.tenant = tenant


def current() -> str | None:
    """None for work that spans tenants: checking a token, reconciling, migrating."""
    return visit.tenant if (visit := _visit.get()) else None
