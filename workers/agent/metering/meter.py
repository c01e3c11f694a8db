"""Counts what an attempt uses against its allowance, and sets aside what its calls may cost."""

import threading
import time
from typing import NamedTuple

from wavelease.api.spending import DIMENSIONS, NO_LIMIT, Allowance, Amount, Ask, Usage

# An attempt that holds allowance for its next call asks this often whether others need it more.
_ASK_AGAIN = 10.0


class Want(NamedTuple):
    """What one call asks for. `Ask` says what each means."""

    least: Amount
    enough: Amount
    most: Amount


class Meter:
    """Added to by the attempt's threads and the gateway's, and topped up by its heartbeat's."""

    def __init__(self, allowance: Allowance, unpriced_rate: int) -> None:
        self.usage = Usage()
        self.unpriced_rate = unpriced_rate
        self.running_low = threading.Event()
        self.own_reports = 0
        """How often the agent has said what it has used. Only freezing it can limit that."""
        self.asks = self.answered = 0
        self._lock = threading.RLock()
        self._heard = allowance
        self._allowance = allowance.amount
        self._reported = self.usage
        """The usage for which the allowance was last raised."""
        self._reserved = Amount()
        self._waiting: dict[object, Want] = {}
        self._next: Want | None = None
        self._asked_at = time.monotonic()

    def add(self, increment: Usage) -> None:
        """What the agent says that it has used."""
        with self._lock:
            self.usage = self.usage.combined(increment)
            self.own_reports += 1
        if self._has_used(0.5):
            self.running_low.set()

    @property
    def used_up(self) -> bool:
        return bool(self.own_reports) and self._has_used(1)

    @property
    def hopeless(self) -> bool:
        """It is used up, and the budget behind it is spent."""
        return self._heard.last and self.used_up

    @property
    def limited(self) -> bool:
        return self._allowance != NO_LIMIT

    @property
    def room(self) -> Amount:
        """For a call now."""
        with self._lock:
            return self._allowance - self._spent - self._reserved

    @property
    def left(self) -> Amount:
        """Of the budget, when the coordinator last said."""
        return self._heard.ceiling - self._spent

    @property
    def shares_its_budget(self) -> bool:
        return self._heard.shared

    @property
    def has_calls(self) -> bool:
        return self._reserved != Amount()

    def expect(self, want: Want) -> None:
        """The next call will be much like this one, so its allowance is asked for ahead."""
        self._next = want

    def wait(self, call: object, want: Want) -> None:
        with self._lock:
            if self._waiting.get(call) != want:
                self._waiting[call] = want
                self.running_low.set()

    def stop_waiting(self, call: object) -> None:
        with self._lock:
            self._waiting.pop(call, None)

    def reserve(self, worst_case: Amount) -> bool:
        with self._lock:
            if fits := self.room.covers(worst_case):
                self._reserved += worst_case
            return fits

    def settle(self, reserved: Amount, used: Usage) -> None:
        with self._lock:
            self._reserved -= reserved
            self.usage = self.usage.combined(used)
            if self._heard.scarce or (self._next and not self.room.covers(self._next.most)):
                self.running_low.set()

    @property
    def has_news(self) -> bool:
        with self._lock:
            holds_spare = self.limited and self._next and self.room.covers(Amount(1, 1))
            is_due = self._heard.scarce or time.monotonic() - self._asked_at > _ASK_AGAIN
            has_grown = self.usage != self._reported
            return bool(has_grown or self.used_up or self._waiting or (holds_spare and is_due))

    def news(self) -> tuple[Usage | None, Ask | None]:
        """What the next heartbeat carries."""
        with self._lock:
            return (self.usage, self._ask()) if self.has_news else (None, None)

    def heard(self, reported: Usage, ask: Ask | None, allowance: Allowance | None) -> None:
        with self._lock:
            self._reported = reported
            if allowance:
                self._heard, self._allowance = allowance, allowance.amount
                self.answered = ask.number if ask else self.answered

    @property
    def _spent(self) -> Amount:
        return self.usage.charge(self.unpriced_rate)

    def _ask(self) -> Ask | None:
        if self._next is None:
            return None
        taken, waiting = self._spent + self._reserved, list(self._waiting.values())
        is_about_to_go = any(self.room.covers(want.least) for want in waiting)
        if self._heard.scarce and not (is_about_to_go or self.own_reports):
            # Before the coordinator hears of it, as its reply may be lost.
            self._allowance = self._allowance.at_most(taken)
        self.asks, self._asked_at = self.asks + 1, time.monotonic()
        base, wants = (taken, waiting) if waiting else (self._spent, [self._next])
        return Ask(
            number=self.asks,
            keep=self._allowance,
            least=taken + waiting[0].least if waiting else taken if self.own_reports else None,
            enough=sum((want.enough for want in wants), base),
            most=sum((want.most for want in wants), base),
        )

    def _has_used(self, share: float) -> bool:
        """Of what was left when the allowance was last raised."""
        then = self._reported.charge(self.unpriced_rate)
        used, allowed = self._spent - then, self._allowance - then
        return any(used[one] >= allowed[one] * share for one in DIMENSIONS)
