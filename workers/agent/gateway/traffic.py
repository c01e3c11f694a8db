"""One attempt's calls through the gateway: what they use, and what they mean for its end."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from wavelease.api.report import Outcome
from wavelease.api.spending import Amount, NextCall, Usage
from wavelease.base.money import Price
from wavelease.harness import HarnessError
from workers.agent.ending import Ending, Stop
from workers.agent.gateway.sizing import Parts, Sizer
from workers.agent.metering.meter import Meter
from workers.agent.metering.prices import ModelCall, usage_of
from workers.agent.process.output import Masker

# An agent that waits out a refusal holds a slot and a lease.
_LONGEST_REFUSAL = 60.0
_LONGEST_COOL_DOWN = 86_400


@dataclass
class Traffic:
    """The gateway's thread writes to this, and the attempt's reads it between turns."""

    meter: Meter
    stop: Stop
    prices: Mapping[str, Price]
    mask: Masker
    remark: Callable[[str], None]
    output_floor: int = 0
    """Raised by a reply that was cut short, until one that is as long has come whole."""
    notional: bool = False
    sizer: Sizer = field(default_factory=Sizer)
    answered: list[str] = field(default_factory=list)
    """The model of each call that was answered in this turn."""
    refusal: HarnessError | None = None
    """Of the last call. It says more than the words with which an agent gives up."""
    _delayed_since: float | None = None
    _cut_short: tuple[Parts, NextCall] | None = None
    _ending: Ending | None = None

    def begin_turn(self) -> None:
        self.answered, self.refusal, self._delayed_since = [], None, None

    def book(self, reserved: Amount, call: ModelCall | None, estimated: bool = False) -> None:
        used = usage_of(call, self.prices, self.notional) if call else Usage()
        used.estimated = used.estimated or estimated
        used.models = [
            row.model_copy(update={"model": self.mask(row.model)[:200]}) for row in used.models
        ]
        self.meter.settle(reserved, used)

    def was_answered(self, request: Parts, output_tokens: int) -> None:
        self.answered.append(request.model)
        self.refusal = self._delayed_since = None
        if self._cut_short and request.repeats(self._cut_short[0]):
            self._cut_short, self.output_floor = None, 0
        elif not self._cut_short and output_tokens * 2 > self.output_floor:
            self.output_floor = 0

    def was_refused(self, refusal: HarnessError) -> None:
        now, words = time.monotonic(), self.mask(str(refusal))
        self.remark(words)
        self.refusal = refusal
        self._delayed_since = (self._delayed_since or now) if refusal.kind == "later" else None
        if (
            self._delayed_since
            and now - self._delayed_since + refusal.retry_after > _LONGEST_REFUSAL
        ):
            self._end(deferral(words, refusal.retry_after))

    def was_cut_short(self, request: Parts, again: NextCall) -> None:
        self.remark("a reply was cut short to fit the budget, so the agent is to ask again")
        self._cut_short = request, again

    def stop_for(self, call: NextCall, why: str) -> None:
        self._end(Ending(Outcome.STOPPED, why, next_call=call))

    def check(self) -> None:
        """However the agent has ended. It may have made light of an error that we gave it."""
        if self._cut_short:
            self.stop_for(self._cut_short[1], "a reply was cut short to fit the budget")
        if self._ending:
            self.stop.check()

    def _end(self, ending: Ending) -> None:
        self._ending = ending
        self.stop.request(ending)


def deferral(words: str, retry_after: float) -> Ending:
    return Ending(Outcome.DEFERRED, words, retry_after=min(retry_after, _LONGEST_COOL_DOWN))
