"""How an attempt is cut short."""

from typing import Literal

from wavelease.report import Outcome

Reported = Literal[Outcome.SUCCEEDED, Outcome.FAILED, Outcome.DEFERRED, Outcome.STOPPED]


class Ending(Exception):
    """Raised by a step of an attempt that rules out the steps after it."""

    def __init__(self, outcome: Reported, error: str, terminated: bool = False) -> None:
        super().__init__(error)
        self.outcome = outcome
        self.terminated = terminated


class Stop:
    """Set from any thread to end an attempt. The first reason stands."""

    def __init__(self) -> None:
        self.ending: Ending | None = None

    def request(self, ending: Ending) -> None:
        self.ending = self.ending or ending

    def check(self) -> None:
        if self.ending:
            raise self.ending
