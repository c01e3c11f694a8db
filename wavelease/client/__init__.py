"""The Python clients. With no URL they use `WAVELEASE_URL`, and without that the local stack."""

import asyncio
import time
from typing import Self

from wavelease.api.operations import runs
from wavelease.api.report import INTERRUPTED, Report, Submitted
from wavelease.client.connection import Connection
from wavelease.client.methods import Awaiting, Blocking, Methods
from wavelease.client.transport import AsyncTransport, Transport
from wavelease.client.waiting import Waiting
from wavelease.plan.loader import Plan


class Client(Methods, Blocking):
    """Submits, reads and controls runs. Safe to share between threads."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self._connection = Connection(url, token)
        self._transport: Transport | None = None

    def submit(self, plan: Plan, *, idempotency_key: str | None = None) -> Submitted:
        """Start a run. The same key with the same plan returns the run that it started before."""
        transport, plan = self._connected(), self._connection.authored(plan)
        with self._connection.submitting() as done:
            done(run := transport.send(runs.submit(plan, idempotency_key=idempotency_key)))
        return run

    def wait(self, run_id: str, timeout: float | None = None) -> Report:
        """Until the run has ended, or nothing can move until a person acts.

        Raises `WaitTimeout` after `timeout` seconds. On the local stack, this starts the workers.
        """
        waiting = Waiting(run_id, timeout)
        while True:
            with waiting.asking():
                if (run := self.summary(run_id)).pause_reason == INTERRUPTED:
                    run = self.resume(run_id)
                if self._connection.is_over(run):
                    return self.status(run_id)
            self._connection.work_on(run)
            time.sleep(waiting.pause())

    def close(self) -> None:
        if self._transport:
            self._transport.close()
            self._transport = None
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _connected(self) -> Transport:
        if self._transport is None:
            address = self._connection.open()
            self._transport = self._transport or Transport(*address)
        return self._transport


class AsyncClient(Methods, Awaiting):
    """`Client`, for asyncio."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self._connection = Connection(url, token)
        self._transport: AsyncTransport | None = None

    async def submit(self, plan: Plan, *, idempotency_key: str | None = None) -> Submitted:
        """As `Client.submit`."""
        transport, plan = await self._connected(), self._connection.authored(plan)
        with self._connection.submitting() as done:
            done(run := await transport.send(runs.submit(plan, idempotency_key=idempotency_key)))
        return run

    async def wait(self, run_id: str, timeout: float | None = None) -> Report:
        """As `Client.wait`."""
        waiting = Waiting(run_id, timeout)
        while True:
            with waiting.asking():
                if (run := await self.summary(run_id)).pause_reason == INTERRUPTED:
                    run = await self.resume(run_id)
                if self._connection.is_over(run):
                    return await self.status(run_id)
            await asyncio.to_thread(self._connection.work_on, run)
            await asyncio.sleep(waiting.pause())

    async def close(self) -> None:
        if self._transport:
            await self._transport.close()
            self._transport = None
        await asyncio.to_thread(self._connection.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _connected(self) -> AsyncTransport:
        if self._transport is None:
            address = await asyncio.to_thread(self._connection.open)
            self._transport = self._transport or AsyncTransport(*address)
        return self._transport
