"""How an attempt is cut short."""

import time

from wavelease.api.spending import NextCall
from wavelease.api.wire import Reported, Trouble


class Ending(Exception):
    """Raised by a step of an attempt that rules out the steps after it."""

    def __init__(
        self,
        outcome: Reported,
        error: str,
        terminated: bool = False,
        retry_after: float | None = None,
        trouble: Trouble | None = None,
        next_call: NextCall | None = None,
    ) -> None:
        super().__init__(error)
        self.outcome = outcome
        self.terminated = terminated
        self.retry_after = retry_after
        self.trouble = trouble
        self.next_call = next_call


class Stop:
    """Set from any thread to end an attempt. The first reason stands."""

    def __init__(self) -> None:
        self.ending: Ending | None = None
        self._requested = 0.0

    def request(self, ending: Ending) -> None:
        if self.ending is None:
            self._requested, self.ending = time.monotonic(), ending

    def older_than(self, seconds: float) -> bool:
        return self.ending is not None and time.monotonic() - self._requested >= seconds

    def check(self) -> None:
        if self.ending:
            raise self.ending
