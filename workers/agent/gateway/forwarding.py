"""Takes one call from an agent to its provider, and the reply back."""

import asyncio
import json
import time
from contextlib import aclosing, suppress
from dataclasses import replace

import httpx2

from wavelease.harness import HarnessError
from workers.agent.gateway import admission, refusals
from workers.agent.gateway.admission import FLOOR, NotAdmitted, Pass
from workers.agent.gateway.apis import WORDLESS, Json, api_of
from workers.agent.gateway.exchange import Exchange
from workers.agent.gateway.replies import BadReply, Reader, StreamReader
from workers.agent.gateway.request import ModelRequest, parse
from workers.agent.gateway.traffic import Traffic
from workers.agent.gateway.upstream import OF_ONE_HOP, Upstream
from workers.agent.metering.prices import ModelCall

_LONGEST_REPLY = 3_600
_LONGEST_COUNT = 20
_LARGEST_REFUSAL = 1_000_000
# Models think unseen, and this is faster than they do.
_TOKENS_A_SECOND = 300
_NEVER_SENT = (
    *(httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.WriteError),
    *(httpx2.LocalProtocolError, httpx2.InvalidURL),
)


async def forward(exchange: Exchange, upstream: Upstream, traffic: Traffic) -> None:
    try:
        request = _model_request(exchange, upstream, traffic)
    except (ValueError, TypeError, AttributeError) as error:
        await exchange.refuse(400, f"the request cannot be passed on: {error}")
        return
    try:
        await (
            _MeteredCall(exchange, upstream, traffic, request).run()
            if request
            else _pass_on(exchange, upstream, traffic)
        )
    except NotAdmitted as error:
        await exchange.refuse(402, str(error))  # A 429 would start retries.


def _model_request(exchange: Exchange, upstream: Upstream, traffic: Traffic) -> ModelRequest | None:
    """None for a call that costs nothing."""
    if not exchange.path.startswith("/") or ".." in exchange.path.split("/"):
        raise ValueError("its path leads out of the provider's base URL")
    if exchange.method != "POST" or (api := api_of(exchange.path)) is None:
        return None
    if any(name == "content-encoding" and value != "identity" for name, value in exchange.headers):
        raise ValueError("it is compressed, so it cannot be metered")
    fields: Json = {}
    with suppress(*([] if api.is_known else [ValueError])):
        fields = parse(exchange.content)
    is_billed_later = exchange.path.rstrip("/").endswith("/batches")
    is_billed_later |= fields.get("background") is True
    if is_billed_later and traffic.meter.limited:
        raise ValueError("a batch or a background call is billed later, where no budget sees it")
    if not (api.is_known or "model" in fields):
        api, fields = WORDLESS, {}
    content, exchange.content = exchange.content, b""
    return ModelRequest(api, fields, content, upstream.provider.takes_limit, traffic.sizer)


async def _pass_on(exchange: Exchange, upstream: Upstream, traffic: Traffic) -> None:
    try:
        sending = upstream.send(
            exchange.method, exchange.target, exchange.headers, exchange.content
        )
        async with aclosing(reply := await sending):
            if reply.is_error:
                content = _masked(await _start_of(reply), traffic)
                await exchange.answer(reply.status_code, _headers(reply), content)
                return
            await exchange.begin(reply.status_code, _headers(reply))
            async for piece in reply.aiter_bytes():
                await exchange.write(piece)
        await exchange.write(b"", is_last=True)
    except (httpx2.HTTPError, httpx2.InvalidURL, HarnessError) as error:
        if not exchange.has_begun:
            await exchange.refuse(502, traffic.mask(_unreachable(upstream, error)))


class _MeteredCall:
    def __init__(
        self, exchange: Exchange, upstream: Upstream, traffic: Traffic, request: ModelRequest
    ) -> None:
        self._exchange = exchange
        self._upstream = upstream
        self._traffic = traffic
        self._request = request
        self._reader = Reader(request, 0)
        self._granted: Pass | None = None
        """Until it is booked."""
        self._sent_at = 0.0

    async def run(self) -> None:
        granted = self._granted = await admission.admit(self._traffic, self._request, self._count)
        self._sent_at = time.monotonic()
        try:
            async with asyncio.timeout(_LONGEST_REPLY):
                await self._carry(granted)
        except HarnessError as error:
            self._book_nothing()
            await self._fail(error, 401)
        except _NEVER_SENT as error:
            self._book_nothing()
            await self._fail(HarnessError(_unreachable(self._upstream, error), "later"))
        except httpx2.HTTPError as error:
            # A stream that has not begun has made next to nothing.
            self._book(at_worst=self._exchange.has_begun or not self._request.is_stream)
            await self._fail(HarnessError(f"the provider's reply broke off: {error!r}", "later"))
        except (BadReply, TimeoutError) as error:
            self._book(at_worst=True)
            why = str(error) or "it went on for an hour"
            await self._fail(HarnessError(f"the provider's reply was ended, as {why}"))
        finally:
            # The agent has left. A stream ends with its connection, and another reply may not.
            self._book(at_worst=not self._request.is_stream)

    async def _carry(self, granted: Pass) -> None:
        """How a call ended is noted before the agent hears it, as it may exit or call at once."""
        exchange, request = self._exchange, self._request
        sending = self._upstream.send(
            "POST",
            exchange.target,
            exchange.headers,
            request.take_content(granted.output_limit, granted.with_providers_tools),
        )
        async with aclosing(reply := await sending):
            if not reply.is_success:
                self._book_nothing()
                status, said = reply.status_code, _masked(await _start_of(reply), self._traffic)
                self._traffic.was_refused(refusals.of_reply(status, reply.headers, said))
                await exchange.answer(status, _headers(reply), said)
                return
            kind = reply.headers.get("content-type", "")
            is_stream = "event-stream" in kind or (request.is_stream and not kind)
            if not (request.api.is_known or is_stream or "json" in kind):
                self._book_nothing()
                await exchange.answer(reply.status_code, _headers(reply), await reply.aread())
                return
            reader = (StreamReader if is_stream else Reader)(request, granted.output_limit)
            self._reader = reader
            if is_stream:
                await exchange.begin(reply.status_code, _headers(reply))
            async for piece in reply.aiter_bytes():
                passed = reader.feed(piece)
                if reader.heard.is_over:
                    self._conclude(granted)
                await exchange.write(
                    _masked(passed, self._traffic) if reader.heard.error else passed
                )
        rest = reader.end()
        if request.api.is_known and not (reader.heard.is_over or reader.heard.is_whole):
            raise httpx2.ReadError("it ended before its last event")
        self._conclude(granted)
        if reader.was_cut_short:
            await self._tell("the reply was cut short to fit the budget; send the call again")
        elif is_stream:
            await exchange.write(rest, is_last=True)
        else:
            await exchange.answer(reply.status_code, _headers(reply), rest)

    def _conclude(self, granted: Pass) -> None:
        if self._granted is None:
            return
        traffic, request, heard = self._traffic, self._request, self._reader.heard
        tokens = (used := request.api.tokens(request.model, heard)).all_input
        if not (request.api.is_known or heard.usage):
            self._book_nothing()
        self._book(at_worst=False)
        traffic.sizer.learn(
            request.parts, tokens, request.api.is_known and not request.has_providers_tools
        )
        if self._reader.was_cut_short:
            admission.after_a_cut(traffic, request, granted, tokens)
        elif heard.error:
            traffic.was_refused(refusals.of_event(heard.error))
        else:
            traffic.was_answered(request.parts, used.output)

    def _book(self, at_worst: bool) -> None:
        """What the reply has not said is assumed: all that it could be, or could be by now."""
        if (granted := self._granted) is None:
            return
        request, heard, self._granted = self._request, self._reader.heard, None
        call = replace(request.api.tokens(request.model, heard), terms=request.terms)
        if not heard.is_whole:
            by_now = FLOOR + heard.written + (time.monotonic() - self._sent_at) * _TOKENS_A_SECOND
            most = granted.output_limit * request.replies
            call = replace(
                call, output=max(call.output, most if at_worst else min(most, int(by_now)))
            )
            call = call if call.all_input else _with_worst_input(call, granted, request)
        self._traffic.book(granted.worst_case, call, estimated=not heard.is_whole)

    def _book_nothing(self) -> None:
        if granted := self._granted:
            self._granted = None
            self._traffic.book(granted.worst_case, None)

    async def _count(self) -> int | None:
        """The input's tokens, if the provider will say."""
        api, exchange = self._request.api, self._exchange
        path, _, query = exchange.target.partition("?")
        target = path.rstrip("/") + api.counting_path + (query and f"?{query}")
        with suppress(
            httpx2.HTTPError, HarnessError, TimeoutError, ValueError, LookupError, TypeError
        ):
            if api.counting_path:
                content = self._request.for_counting()
                async with asyncio.timeout(_LONGEST_COUNT):
                    reply = await self._upstream.send("POST", target, exchange.headers, content)
                    count = json.loads(await _start_of(reply))["input_tokens"]
                return count if type(count) is int and 0 < count < 10**9 else None
        return None

    async def _fail(self, error: HarnessError, status: int = 502) -> None:
        if self._reader.heard.is_over and not self._reader.was_cut_short:
            await self._exchange.write(b"", is_last=True)  # The agent has all of it.
            return
        self._traffic.was_refused(error)
        await self._tell(self._traffic.mask(str(error)), status)

    async def _tell(self, words: str, status: int = 502) -> None:
        if self._exchange.has_begun:
            await self._exchange.write(self._request.api.error_event(words), is_last=True)
        else:
            await self._exchange.refuse(status, words)


def _with_worst_input(call: ModelCall, granted: Pass, request: ModelRequest) -> ModelCall:
    tokens = granted.input_tokens
    return replace(call, cache_write=tokens, long_cache_write=tokens * request.parts.has_long_cache)


def _masked(error: bytes, traffic: Traffic) -> bytes:
    """Some providers quote the key that they refuse."""
    return traffic.mask(error.decode("latin-1")).encode("latin-1")


async def _start_of(reply: httpx2.Response) -> bytes:
    async with aclosing(reply):
        async for piece in reply.aiter_bytes(_LARGEST_REFUSAL):
            return piece
    return b""


def _headers(reply: httpx2.Response) -> list[tuple[bytes, bytes]]:
    dropped = {*OF_ONE_HOP, "content-encoding"}
    return [pair for pair in reply.headers.raw if pair[0].decode("latin-1").lower() not in dropped]


def _unreachable(upstream: Upstream, error: Exception) -> str:
    # That error would quote the key.
    is_bad_header = isinstance(error, httpx2.LocalProtocolError)
    why = "its key or a header cannot be sent" if is_bad_header else str(error) or repr(error)
    return f"no connection to the provider at {upstream.name}: {why}"
