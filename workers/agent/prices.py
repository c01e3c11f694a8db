"""What one model call costs."""

from collections.abc import Mapping
from dataclasses import dataclass

from wavelease.money import MICRO, Price, to_micro
from wavelease.wire import Usage


@dataclass(frozen=True)
class ModelCall:
    model: str
    usd: float | None
    """What the agent itself says that it cost."""
    input: int
    cache_read: int
    cache_write: int
    output: int

    @property
    def all_input(self) -> int:
        return self.input + self.cache_read + self.cache_write


def usage_of(call: ModelCall, prices: Mapping[str, Price], subscription: bool) -> Usage:
    usd, tokens = _dollars(call, prices), call.all_input + call.output
    return Usage(
        micro_usd=to_micro(usd or 0),
        notional=subscription,
        tokens=tokens,
        unpriced_tokens=tokens if usd is None else 0,
        input_tokens=call.input + call.cache_write,
        cached_input_tokens=call.cache_read,
        output_tokens=call.output,
    )


def _dollars(call: ModelCall, prices: Mapping[str, Price]) -> float | None:
    """The user's price comes first. An agent knows more of its call than a price list does."""
    if price := prices.get(call.model):
        cache_read = price.input if price.cache_read is None else price.cache_read
        cache_write = price.input if price.cache_write is None else price.cache_write
        cached = call.cache_read * cache_read + call.cache_write * cache_write
        return (call.input * price.input + cached + call.output * price.output) / MICRO
    return _listed(call) if call.usd is None else call.usd


def _listed(call: ModelCall) -> float | None:
    import genai_prices  # Slow to import, and a worker that runs only commands never needs it.

    usage = genai_prices.Usage(
        input_tokens=call.all_input,
        cache_read_tokens=call.cache_read,
        cache_write_tokens=call.cache_write,
        output_tokens=call.output,
    )
    try:
        return float(genai_prices.calc_price(usage, call.model.rpartition("/")[2]).total_price)
    except (LookupError, ValueError):
        return None
