"""Serves the gateway on loopback, for all of a worker's attempts."""

import asyncio
import secrets
import socket
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from wavelease.harness import STAND_IN_HEADER, Provider, Route
from workers.agent.gateway.exchange import Exchange, Message, Receive, Send
from workers.agent.gateway.forwarding import forward
from workers.agent.gateway.traffic import Traffic
from workers.agent.gateway.upstream import LOGIN_HEADERS, Upstream
from workers.agent.metering.prices import load_price_list

# An agent leaves at a reply's last event. The connection to the provider is kept only if the rest
# is read.
_FOR_THE_REST = 0.05


@dataclass
class _Line:
    """What one stand-in key opens."""

    upstream: Upstream
    traffic: Traffic
    calls: set[asyncio.Task[None]] = field(default_factory=set)


class Gateway:
    def __init__(self) -> None:
        self._lines: dict[str, _Line] = {}
        self._starting = threading.Lock()
        self._running: tuple[str, asyncio.AbstractEventLoop] | None = None

    @contextmanager
    def serving(
        self, traffic: Traffic, providers: Sequence[Provider], variables: Mapping[str, str]
    ) -> Iterator[dict[str, Route]]:
        """By API. Afterwards the keys are dead, and every call is booked. Raises `HarnessError`."""
        traffic.begin_turn()
        if not providers:
            yield {}
            return
        url, loop = self._started()
        lines = {
            f"sk-wavelease-{secrets.token_hex(20)}": _Line(
                Upstream(provider, variables, traffic.mask), traffic
            )
            for provider in providers
        }
        traffic.mask.add(lines)
        self._lines.update(lines)
        try:
            yield {
                api: Route(f"{url}/v1" if api == "openai" else url, key)
                for key, line in lines.items()
                for api in [line.upstream.provider.api]
            }
        finally:
            asyncio.run_coroutine_threadsafe(self._close(list(lines)), loop).result()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        exchange = Exchange(scope, receive, send)
        names = (STAND_IN_HEADER, *LOGIN_HEADERS)
        given = (value.rpartition(" ")[2] for name, value in exchange.headers if name in names)
        if (key := next(filter(self._lines.__contains__, given), None)) is None:
            await exchange.refuse(401, "this is not the key of a running attempt")
        elif await exchange.read() and (line := self._lines.get(key)):
            call = asyncio.create_task(forward(exchange, line.upstream, line.traffic))
            line.calls.add(call)
            call.add_done_callback(line.calls.discard)
            over = asyncio.create_task(exchange.until_over())
            await asyncio.wait([call, over], return_when=asyncio.FIRST_COMPLETED)
            over.cancel()
            await _end({call})
            if not call.cancelled():
                call.result()

    async def _close(self, keys: list[str]) -> None:
        await _end({call for key in keys for call in self._lines.pop(key).calls})

    def _started(self) -> tuple[str, asyncio.AbstractEventLoop]:
        """At its first use, as a worker that runs only commands needs none of it."""
        with self._starting:
            if self._running is None:
                import uvicorn

                load_price_list()
                listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
                listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                config = uvicorn.Config(
                    self,
                    interface="asgi3",
                    ws="none",
                    lifespan="off",
                    log_config=None,
                    access_log=False,
                    proxy_headers=False,
                    server_header=False,
                    date_header=False,
                    timeout_keep_alive=600,
                )
                loop, serve = asyncio.new_event_loop(), uvicorn.Server(config).serve([listener])
                threading.Thread(target=loop.run_until_complete, args=(serve,), daemon=True).start()
                self._running = f"http://127.0.0.1:{listener.getsockname()[1]}", loop
            return self._running


async def _end(calls: set[asyncio.Task[None]]) -> None:
    if calls := {call for call in calls if not call.done()}:
        _, late = await asyncio.wait(calls, timeout=_FOR_THE_REST)
        for call in late:
            call.cancel()
        await asyncio.wait(calls)
