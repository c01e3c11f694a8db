"""A queue has a lane for each harness, so that a task goes only to a worker that has its own."""

from collections.abc import Sequence

from wavelease.api.report import HarnessReport

ANY_HARNESS = "*"
# No worker serves this one, so a hosted run's tasks are never published.
HOST = "@host"


def lane(queue: str, harness: str | None) -> str:
    """A command needs no harness."""
    return f"{queue}+{harness}" if harness else queue


def parts(name: str) -> tuple[str, str]:
    queue, _, harness = name.partition("+")
    return queue, harness


def served(queues: Sequence[str], harnesses: Sequence[HarnessReport]) -> list[str]:
    fit = [harness for harness in harnesses if harness.problem is None]
    names = [None, *(one.name for one in fit), *(ANY_HARNESS for one in fit if one.default)]
    return [lane(queue, name) for queue in queues for name in names]
