"""The pace of waiting for a run, for both clients and the CLI."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from wavelease.errors import WaitTimeout, WaveleaseError

# A coordinator that has answered once may be away for this long, as it is during a restart.
_OUTAGE = 120.0


class Waiting:
    def __init__(self, run_id: str, timeout: float | None, slowest: float = 1.0) -> None:
        self._run_id = run_id
        self._timeout = timeout
        self._slowest = slowest
        self._started = time.monotonic()
        self._answered: float | None = None

    @contextmanager
    def asking(self) -> Iterator[None]:
        """Lets a failure pass if the coordinator has answered before, and lately."""
        try:
            yield
        except WaveleaseError as error:
            patient = self._answered and time.monotonic() - self._answered < _OUTAGE
            if not (error.transient and patient):
                raise
        else:
            self._answered = time.monotonic()

    def pause(self) -> float:
        """How long to sleep: little at first, so that a short run is not kept waiting."""
        waited = time.monotonic() - self._started
        pause = min(0.02 + waited / 10, self._slowest)
        if self._timeout is None:
            return pause
        if waited >= self._timeout:
            raise WaitTimeout(self._run_id, self._timeout)
        return min(pause, self._timeout - waited)
