"""The Python clients. With no URL they use `WAVELEASE_URL`, and without that the local stack."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from inspect import Parameter, Signature, signature
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, get_args

from pydantic import BaseModel

from wavelease.api.report import INTERRUPTED, Report, Submitted
from wavelease.client import calls, consult_calls, delivery_calls, knowledge_calls
from wavelease.client.connection import Connection
from wavelease.client.transport import AsyncTransport, Call, Transport
from wavelease.client.waiting import Waiting
from wavelease.plan.loader import Plan

P = ParamSpec("P")
M = TypeVar("M", bound=BaseModel)


def _blocking(describe: Callable[P, Call[M]]) -> Callable[Concatenate["Client", P], M]:
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> M:
        return self._connected().send(describe(*args, **kwargs))

    return _named_after(describe, method)


def _awaitable(
    describe: Callable[P, Call[M]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, M]]:
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> M:
        return await (await self._connected()).send(describe(*args, **kwargs))

    return _named_after(describe, method)


F = TypeVar("F", bound=Callable[..., object])


def _named_after(describe: Callable[..., object], method: F) -> F:
    """So that `help()` shows the operation's own name, arguments and words."""
    own = signature(describe)
    parameters = [Parameter("self", Parameter.POSITIONAL_ONLY), *own.parameters.values()]
    returns = get_args(own.return_annotation)[0]
    method.__name__, method.__doc__ = describe.__name__, describe.__doc__
    method.__dict__["__signature__"] = Signature(parameters, return_annotation=returns)
    return method


class Client:
    """Submits, reads and controls runs. Safe to share between threads."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self._connection = Connection(url, token)
        self._transport: Transport | None = None

    status = _blocking(calls.status)
    summary = _blocking(calls.summary)
    runs = _blocking(calls.runs)
    tasks = _blocking(calls.tasks)
    events = _blocking(calls.events)
    log = _blocking(calls.log)
    patches = _blocking(calls.patches)
    pause = _blocking(calls.pause)
    resume = _blocking(calls.resume)
    cancel = _blocking(calls.cancel)
    retry = _blocking(calls.retry)
    close_run = _blocking(calls.close_run)
    recover = _blocking(calls.recover)
    finalize = _blocking(calls.finalize)
    cleanup = _blocking(calls.cleanup)
    extend = _blocking(calls.extend)
    rollup = _blocking(calls.rollup)
    board = _blocking(calls.board)
    ask = _blocking(calls.ask)
    decisions = _blocking(calls.decisions)
    decision = _blocking(calls.decision)
    answer = _blocking(calls.answer)
    ack = _blocking(calls.ack)
    withdraw = _blocking(calls.withdraw)
    limits = _blocking(calls.limits)
    set_limits = _blocking(calls.set_limits)
    add_target = _blocking(calls.add_target)
    targets = _blocking(calls.targets)
    remove_target = _blocking(calls.remove_target)
    leases = _blocking(calls.leases)
    workers = _blocking(calls.workers)
    audit = _blocking(calls.audit)
    gc = _blocking(calls.gc)
    create_token = _blocking(calls.create_token)
    tokens = _blocking(calls.tokens)
    revoke_token = _blocking(calls.revoke_token)
    set_clearance = _blocking(calls.set_clearance)
    set_tenant = _blocking(calls.set_tenant)
    tenants = _blocking(calls.tenants)
    queue = _blocking(delivery_calls.queue)
    approve_merges = _blocking(delivery_calls.approve_merges)
    refresh_delivery = _blocking(delivery_calls.refresh_delivery)
    amend_delivery = _blocking(delivery_calls.amend_delivery)
    defer = _blocking(delivery_calls.defer)
    register_product = _blocking(delivery_calls.register_product)
    products = _blocking(delivery_calls.products)
    remove_product = _blocking(delivery_calls.remove_product)
    create_initiative = _blocking(delivery_calls.create_initiative)
    initiatives = _blocking(delivery_calls.initiatives)
    initiative = _blocking(delivery_calls.initiative)
    initiative_events = _blocking(delivery_calls.initiative_events)
    change_initiative = _blocking(delivery_calls.change_initiative)
    own_initiative = _blocking(delivery_calls.own_initiative)
    release_initiative = _blocking(delivery_calls.release_initiative)
    pause_initiative = _blocking(delivery_calls.pause_initiative)
    resume_initiative = _blocking(delivery_calls.resume_initiative)
    complete_initiative = _blocking(delivery_calls.complete_initiative)
    archive_initiative = _blocking(delivery_calls.archive_initiative)
    restore_initiative = _blocking(delivery_calls.restore_initiative)
    add_entry = _blocking(knowledge_calls.add_entry)
    entries = _blocking(knowledge_calls.entries)
    entry = _blocking(knowledge_calls.entry)
    classify_entry = _blocking(knowledge_calls.classify_entry)
    remove_entry = _blocking(knowledge_calls.remove_entry)
    validate_insight = _blocking(knowledge_calls.validate_insight)
    confirm_preference = _blocking(knowledge_calls.confirm_preference)
    supersede_entry = _blocking(knowledge_calls.supersede_entry)
    prune_knowledge = _blocking(knowledge_calls.prune_knowledge)
    query_knowledge = _blocking(knowledge_calls.query_knowledge)
    knowledge_usage = _blocking(knowledge_calls.knowledge_usage)
    artifacts = _blocking(knowledge_calls.artifacts)
    download = _blocking(knowledge_calls.download)
    consult = _blocking(consult_calls.consult)
    consultation = _blocking(consult_calls.consultation)
    consults = _blocking(consult_calls.consults)
    consult_spend = _blocking(consult_calls.consult_spend)
    stage_action = _blocking(consult_calls.stage_action)
    pending_actions = _blocking(consult_calls.pending_actions)
    action = _blocking(consult_calls.action)
    execute_action = _blocking(consult_calls.execute_action)
    cancel_action = _blocking(consult_calls.cancel_action)
    add_to_backlog = _blocking(consult_calls.add_to_backlog)
    backlog = _blocking(consult_calls.backlog)
    backlog_task = _blocking(consult_calls.backlog_task)
    change_backlog_task = _blocking(consult_calls.change_backlog_task)

    def submit(self, plan: Plan, *, idempotency_key: str | None = None) -> Submitted:
        """Start a run. The same key with the same plan returns the run that it started before."""
        transport = self._connected()
        with self._connection.submitting() as done:
            done(run := transport.send(calls.submit(plan, idempotency_key=idempotency_key)))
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


class AsyncClient:
    """`Client`, for asyncio."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self._connection = Connection(url, token)
        self._transport: AsyncTransport | None = None

    status = _awaitable(calls.status)
    summary = _awaitable(calls.summary)
    runs = _awaitable(calls.runs)
    tasks = _awaitable(calls.tasks)
    events = _awaitable(calls.events)
    log = _awaitable(calls.log)
    patches = _awaitable(calls.patches)
    pause = _awaitable(calls.pause)
    resume = _awaitable(calls.resume)
    cancel = _awaitable(calls.cancel)
    retry = _awaitable(calls.retry)
    close_run = _awaitable(calls.close_run)
    recover = _awaitable(calls.recover)
    finalize = _awaitable(calls.finalize)
    cleanup = _awaitable(calls.cleanup)
    extend = _awaitable(calls.extend)
    rollup = _awaitable(calls.rollup)
    board = _awaitable(calls.board)
    ask = _awaitable(calls.ask)
    decisions = _awaitable(calls.decisions)
    decision = _awaitable(calls.decision)
    answer = _awaitable(calls.answer)
    ack = _awaitable(calls.ack)
    withdraw = _awaitable(calls.withdraw)
    limits = _awaitable(calls.limits)
    set_limits = _awaitable(calls.set_limits)
    add_target = _awaitable(calls.add_target)
    targets = _awaitable(calls.targets)
    remove_target = _awaitable(calls.remove_target)
    leases = _awaitable(calls.leases)
    workers = _awaitable(calls.workers)
    audit = _awaitable(calls.audit)
    gc = _awaitable(calls.gc)
    create_token = _awaitable(calls.create_token)
    tokens = _awaitable(calls.tokens)
    revoke_token = _awaitable(calls.revoke_token)
    set_clearance = _awaitable(calls.set_clearance)
    set_tenant = _awaitable(calls.set_tenant)
    tenants = _awaitable(calls.tenants)
    queue = _awaitable(delivery_calls.queue)
    approve_merges = _awaitable(delivery_calls.approve_merges)
    refresh_delivery = _awaitable(delivery_calls.refresh_delivery)
    amend_delivery = _awaitable(delivery_calls.amend_delivery)
    defer = _awaitable(delivery_calls.defer)
    register_product = _awaitable(delivery_calls.register_product)
    products = _awaitable(delivery_calls.products)
    remove_product = _awaitable(delivery_calls.remove_product)
    create_initiative = _awaitable(delivery_calls.create_initiative)
    initiatives = _awaitable(delivery_calls.initiatives)
    initiative = _awaitable(delivery_calls.initiative)
    initiative_events = _awaitable(delivery_calls.initiative_events)
    change_initiative = _awaitable(delivery_calls.change_initiative)
    own_initiative = _awaitable(delivery_calls.own_initiative)
    release_initiative = _awaitable(delivery_calls.release_initiative)
    pause_initiative = _awaitable(delivery_calls.pause_initiative)
    resume_initiative = _awaitable(delivery_calls.resume_initiative)
    complete_initiative = _awaitable(delivery_calls.complete_initiative)
    archive_initiative = _awaitable(delivery_calls.archive_initiative)
    restore_initiative = _awaitable(delivery_calls.restore_initiative)
    add_entry = _awaitable(knowledge_calls.add_entry)
    entries = _awaitable(knowledge_calls.entries)
    entry = _awaitable(knowledge_calls.entry)
    classify_entry = _awaitable(knowledge_calls.classify_entry)
    remove_entry = _awaitable(knowledge_calls.remove_entry)
    validate_insight = _awaitable(knowledge_calls.validate_insight)
    confirm_preference = _awaitable(knowledge_calls.confirm_preference)
    supersede_entry = _awaitable(knowledge_calls.supersede_entry)
    prune_knowledge = _awaitable(knowledge_calls.prune_knowledge)
    query_knowledge = _awaitable(knowledge_calls.query_knowledge)
    knowledge_usage = _awaitable(knowledge_calls.knowledge_usage)
    artifacts = _awaitable(knowledge_calls.artifacts)
    download = _awaitable(knowledge_calls.download)
    consult = _awaitable(consult_calls.consult)
    consultation = _awaitable(consult_calls.consultation)
    consults = _awaitable(consult_calls.consults)
    consult_spend = _awaitable(consult_calls.consult_spend)
    stage_action = _awaitable(consult_calls.stage_action)
    pending_actions = _awaitable(consult_calls.pending_actions)
    action = _awaitable(consult_calls.action)
    execute_action = _awaitable(consult_calls.execute_action)
    cancel_action = _awaitable(consult_calls.cancel_action)
    add_to_backlog = _awaitable(consult_calls.add_to_backlog)
    backlog = _awaitable(consult_calls.backlog)
    backlog_task = _awaitable(consult_calls.backlog_task)
    change_backlog_task = _awaitable(consult_calls.change_backlog_task)

    async def submit(self, plan: Plan, *, idempotency_key: str | None = None) -> Submitted:
        """As `Client.submit`."""
        transport = await self._connected()
        with self._connection.submitting() as done:
            done(run := await transport.send(calls.submit(plan, idempotency_key=idempotency_key)))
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
