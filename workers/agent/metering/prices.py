"""What one model call costs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from math import ceil
from typing import NamedTuple

from wavelease.api.spending import LONGEST_MODEL_NAME, Amount, ModelUsage, Usage
from wavelease.base.money import MICRO, Price, to_micro
from wavelease.base.text import storable

# The sizes of input above which providers charge more.
_TIERS = (32_000, 128_000, 200_000, 256_000, 272_000, 512_000, 10**7)

Terms = tuple[tuple[str, str], ...]
"""What a request chooses that changes its price, such as a faster service."""


@dataclass(frozen=True)
class ModelCall:
    model: str
    usd: float | None = None
    """What the agent itself says that it cost."""
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    long_cache_write: int = 0
    """Of `cache_write`, those that are kept for an hour."""
    searches: int = 0
    terms: Terms = ()

    @property
    def all_input(self) -> int:
        return self.input + self.cache_read + self.cache_write


class Rates(NamedTuple):
    """The most that a token can cost, in micro-dollars."""

    input: float
    output: float

    def cost(self, input_tokens: int, output_tokens: int) -> Amount:
        micro_usd = ceil(input_tokens * self.input + output_tokens * self.output) + 1
        return Amount(micro_usd, input_tokens + output_tokens)

    def output_within(self, room: Amount, input_tokens: int) -> int:
        left = room - self.cost(input_tokens, 1)
        if left.micro_usd < 0:
            return 0
        return min(left.tokens + 1, int(left.micro_usd / self.output) if self.output else 10**9)


def usage_of(call: ModelCall, prices: Mapping[str, Price], subscription: bool) -> Usage:
    usd, tokens = _dollars(call, prices), call.all_input + call.output
    figures = {
        "micro_usd": to_micro(usd or 0),
        "unpriced_tokens": tokens if usd is None else 0,
        "input_tokens": call.input + call.cache_write,
        "cached_input_tokens": call.cache_read,
        "output_tokens": call.output,
    }
    name = storable(call.model)[:LONGEST_MODEL_NAME] or "unknown"
    is_listed = usd is not None and call.usd is None and call.model not in prices
    return Usage.model_validate(
        {
            **figures,
            "tokens": tokens,
            "notional": subscription,
            "estimated": is_listed and _listed_as(call.model) != _bare(call.model),
            "models": [ModelUsage(model=name, **figures)],
        }
    )


def rates_of(worst: ModelCall, prices: Mapping[str, Price], unpriced_rate: int) -> Rates:
    """For a call with up to that much input, which may all be written to the cache."""
    if price := prices.get(worst.model):
        return Rates(max(price.input, price.cache_write or 0, price.cache_read or 0), price.output)
    tier = next((size for size in _TIERS if size >= worst.input), _TIERS[-1])
    listed = _listed_rates(worst.model, tier, bool(worst.long_cache_write), worst.terms)
    return listed or Rates(unpriced_rate, unpriced_rate)


def load_price_list() -> None:
    _listed_as("gpt-4o")


def _dollars(call: ModelCall, prices: Mapping[str, Price]) -> float | None:
    """The user's price comes first. An agent knows more of its call than a price list does."""
    if price := prices.get(call.model):
        cache_read = price.input if price.cache_read is None else price.cache_read
        cache_write = price.input if price.cache_write is None else price.cache_write
        cached = call.cache_read * cache_read + call.cache_write * cache_write
        return (call.input * price.input + cached + call.output * price.output) / MICRO
    return _listed(call) if call.usd is None else call.usd


@lru_cache(maxsize=256)
def _listed_rates(model: str, size: int, long_cache: bool, terms: Terms) -> Rates | None:
    plain = ModelCall(model, input=size, terms=terms)
    written = replace(plain, input=0, cache_write=size, long_cache_write=size * long_cache)
    if (base := _listed(plain)) is None:
        return None
    with_output = _listed(replace(plain, output=MICRO)) or 0
    return Rates(max(base, _listed(written) or 0) * MICRO / size, with_output - base)


def _listed(call: ModelCall) -> float | None:
    return _calculated(call, name) if (name := _listed_as(call.model)) else None


@lru_cache(maxsize=256)
def _listed_as(model: str) -> str | None:
    """A model that is newer than the list is priced as the latest of its family."""
    from genai_prices.data_snapshot import get_snapshot

    if _calculated(ModelCall(model), name := _bare(model)) is not None:
        return name
    family = re.findall("[a-z]+", name)
    makers = (one for one in get_snapshot().providers if one.id in ("anthropic", "openai"))
    listed = (one.id for maker in makers for one in maker.models)
    relatives = [one for one in listed if re.findall("[a-z]+", one) == family]
    return max(relatives, key=lambda one: list(map(int, re.findall(r"\d+", one))), default=None)


def _bare(model: str) -> str:
    return model.rpartition("/")[2]


def _calculated(call: ModelCall, name: str) -> float | None:
    import genai_prices  # Slow to import, and a worker that runs only commands never needs it.

    try:
        usage = genai_prices.Usage(
            input_tokens=call.all_input,
            cache_read_tokens=call.cache_read,
            cache_write_tokens=call.cache_write,
            cache_write_1h_tokens=min(call.long_cache_write, call.cache_write),
            output_tokens=call.output,
            web_searches=call.searches,
        )
        price = genai_prices.calc_price(usage, name, price_context=dict(call.terms))
    except (LookupError, ValueError):
        return None
    return float(price.total_price)
