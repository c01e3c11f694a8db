"""Counts what an attempt uses against its allowance."""

import threading

from wavelease.wire import MOST_USAGE, Allowance, Usage


class Meter:
    """Added to by the attempt's threads, and topped up by its heartbeat's."""

    def __init__(self, allowance: Allowance, unpriced_rate: int) -> None:
        self.usage = Usage()
        self.running_low = threading.Event()
        self._adding = threading.Lock()
        self._rate = unpriced_rate
        self._allowance = allowance
        self._reported = self.usage
        """The usage for which the allowance was last raised."""

    def add(self, increment: Usage) -> None:
        with self._adding:
            total = {name: min(n + getattr(increment, name), MOST_USAGE) for name, n in self.usage}
            self.usage = Usage(**total | {"notional": bool(total["notional"])})
        if self._has_used(0.5):
            self.running_low.set()

    @property
    def used_up(self) -> bool:
        return self._has_used(1)

    @property
    def hopeless(self) -> bool:
        """It is used up, and the budget behind it is spent."""
        return self._allowance.last and self.used_up

    def news(self) -> Usage | None:
        """What the next heartbeat should carry."""
        return self.usage if self.usage != self._reported or self.used_up else None

    def heard(self, reported: Usage, allowance: Allowance | None) -> None:
        self._reported, self._allowance = reported, allowance or self._allowance

    def _has_used(self, share: float) -> bool:
        """Of what was left when the allowance was last raised."""
        now, then, allowance = self.usage, self._reported, self._allowance
        figures = (
            (allowance.micro_usd, then.charge(self._rate), now.charge(self._rate)),
            (allowance.tokens, then.tokens, now.tokens),
        )
        return any(
            limit is not None and used - before >= (limit - before) * share
            for limit, before, used in figures
        )
