"""The client as the CLI uses it."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from wavelease.client import Client
from wavelease.local.home import Need, Part
from wavelease.local.stack import LocalStack
from wavelease.report import Page

T = TypeVar("T")


class Session(Client):
    @property
    def stack(self) -> LocalStack | None:
        """None when talking to a coordinator that was named."""
        return self._connection.stack

    def start_workers(self, secrets: Sequence[str], slots: int | None) -> None:
        self._connection.start_workers(secrets, slots)

    def start_policy_worker(self) -> None:
        if self.stack:
            self.stack.require(Need(parts={Part.COORDINATOR, Part.POLICY}))

    @property
    def unattended(self) -> bool:
        """Whether nothing will run tasks once this command has ended."""
        return self.stack is not None and not self.stack.runs_tasks_for_others


def every(fetch: Callable[..., Page[T]], *args: object, **kwargs: object) -> Iterator[T]:
    """The items of all pages."""
    page = fetch(*args, **kwargs)
    yield from page.items
    while page.next:
        page = fetch(*args, **{**kwargs, "after": page.next})
        yield from page.items
