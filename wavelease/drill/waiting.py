"""The drill's waits. Each gives up in the end, and leaves the verdict to the checker."""

import time
from collections.abc import Callable


def until(condition: Callable[[], bool], patience: float, pause: float = 0.2) -> None:
    deadline = time.monotonic() + patience
    while not condition() and time.monotonic() < deadline:
        time.sleep(pause)
