"""Admits a call only if its worst case fits the attempt's allowance."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from wavelease.api.spending import Amount, NextCall
from workers.agent.gateway.apis import Chat
from workers.agent.gateway.request import ModelRequest
from workers.agent.gateway.traffic import Traffic
from workers.agent.metering.meter import Want
from workers.agent.metering.prices import ModelCall, Rates, rates_of

FLOOR = 1_025  # Anthropic's least for a model that thinks.
# Few replies are longer. A call waits for this much while other attempts hold the budget.
_ENOUGH = 16_384
_FOR_PROVIDERS_TOOLS = 100_000
# For pictures, documents and references, where the provider will not count them.
_FOR_THE_UNSEEN = 200_000
# Providers call their count an estimate.
_COUNT_MARGIN = 1.03
# For the coordinator's answer, before a call makes do with the allowance that there is.
_PATIENCE = 1.0
# Claude Code sends a call again after 5 minutes.
_LONGEST_WAIT = 120.0

Count = Callable[[], Awaitable[int | None]]


class NotAdmitted(Exception):
    pass


@dataclass(frozen=True)
class Pass:
    """The terms on which a call may go."""

    input_tokens: int
    output_limit: int
    with_providers_tools: bool
    worst_case: Amount


@dataclass(frozen=True)
class _Quote:
    request: ModelRequest
    rates: Rates
    input_tokens: int
    floor: int
    enough: int

    def cost(self, output: int, with_tools: bool) -> Amount:
        return self.rates.cost(self._input(with_tools), output * self.request.replies)

    def want(self, left: Amount) -> Want:
        """Near the budget's end, a call makes do with less."""
        enough = self.cost(self.enough, True)
        least = self.cost(self.floor, self.request.needs_providers_tools)
        is_near_the_end = not left.covers(enough + enough)
        most = self.cost(self.request.largest_output, True)
        return Want(least if is_near_the_end else enough, enough, most)

    def within(self, room: Amount) -> Pass:
        request = self.request
        with_tools = request.needs_providers_tools or room.covers(self.cost(self.enough, True))
        output = self.rates.output_within(room, self._input(with_tools)) // request.replies
        output = max(min(output, request.largest_output), self.floor)
        if isinstance(request.api, Chat) and request.asked_limit is None:
            # It refuses a limit above the model's own, which we do not know.
            output = output if output == request.largest_output else min(output, self.enough)
        return Pass(self._input(with_tools), output, with_tools, self.cost(output, with_tools))

    def _input(self, with_tools: bool) -> int:
        adds = with_tools and self.request.has_providers_tools
        return self.input_tokens + _FOR_PROVIDERS_TOOLS * adds


async def admit(traffic: Traffic, request: ModelRequest, count: Count) -> Pass:
    """Reserves the worst case. Raises `NotAdmitted`, having stopped the attempt."""
    meter, size = traffic.meter, traffic.sizer.bound(request.parts)
    counted = await count() if size.unseen and meter.limited else None
    quote = _quote(traffic, request, counted, size.tokens + _FOR_THE_UNSEEN * size.unseen)
    began, asks, has_counted = time.monotonic(), meter.asks, size.unseen
    try:
        while not traffic.stop.ending:
            want, waited = quote.want(meter.left), time.monotonic() - began
            meter.expect(want)
            is_answered = meter.answered > asks
            at_once = want.enough if meter.shares_its_budget else want.most
            bar = want.least if is_answered or waited > _PATIENCE else at_once
            if (room := meter.room).covers(bar) and meter.reserve(
                (granted := quote.within(room)).worst_case
            ):
                return granted
            meter.wait(id(request), want)
            if is_answered and not meter.left.covers(want.least) and not meter.has_calls:
                if has_counted:
                    _stop(traffic, request, counted, "could cost more than is left of the budget")
                else:
                    counted, has_counted = await count(), True
                    quote = _quote(traffic, request, counted, quote.input_tokens)
            elif waited > _LONGEST_WAIT and not meter.has_calls:
                _stop(traffic, request, counted or await count(), "got no allowance in time")
            else:
                await asyncio.sleep(0.001 if waited < 0.05 else 0.02)
    finally:
        meter.stop_waiting(id(request))
    raise NotAdmitted(f"the attempt is ending, as {traffic.stop.ending}")


def after_a_cut(traffic: Traffic, request: ModelRequest, granted: Pass, tokens: int) -> None:
    """The same call is likely to come again, and then it gets twice the room."""
    traffic.output_floor = min(granted.output_limit * 2, request.largest_output)
    traffic.was_cut_short(request.parts, _next_call(traffic, request, tokens))


def _quote(traffic: Traffic, request: ModelRequest, counted: int | None, bound: int) -> _Quote:
    tokens = round(counted * _COUNT_MARGIN) if counted else bound
    worst = ModelCall(
        request.model, terms=request.terms, long_cache_write=request.parts.has_long_cache
    )
    worst = replace(worst, input=tokens + _FOR_PROVIDERS_TOOLS * request.has_providers_tools)
    rates = rates_of(worst, traffic.prices, traffic.meter.unpriced_rate)
    largest = request.largest_output
    floor = min(max(FLOOR, traffic.output_floor), largest) if request.takes_limit else largest
    enough = min(max(_ENOUGH, floor, request.thinking_limit + 1), largest)
    return _Quote(request, rates, tokens, floor, enough)


def _next_call(traffic: Traffic, request: ModelRequest, counted: int | None) -> NextCall:
    size = traffic.sizer.bound_afresh(request.parts)
    quote = _quote(traffic, request, counted, size.tokens + _FOR_THE_UNSEEN * size.unseen)
    worst_case = quote.cost(quote.floor, request.needs_providers_tools)
    return NextCall(worst_case=worst_case, output_tokens=traffic.output_floor)


def _stop(traffic: Traffic, request: ModelRequest, counted: int | None, why: str) -> None:
    traffic.stop_for(_next_call(traffic, request, counted), f"its next model call {why}")
