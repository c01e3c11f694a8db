"""A running attempt's worker says that it is alive, and hears whether to go on."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from sqlalchemy import select

from coordinator.access import tokens
from coordinator.access.loaders import no_such
from coordinator.access.principal import Capability, Principal
from coordinator.engine.attempts import batched
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change, save_output
from coordinator.engine.lifecycle import line
from coordinator.engine.rules import allowances, budgets, heartbeats
from coordinator.engine.rules.heartbeats import Output
from coordinator.store.columns import scope_mark
from coordinator.store.database import clock
from coordinator.store.statements import among
from coordinator.store.tables import Attempt, Run, Task
from wavelease.api.wire import Heartbeat, HeartbeatReply
from wavelease.errors import Code, WaveleaseError

# How long a heartbeat waits for its scope, as a part of the time that it may be silent.
_PATIENCE = 1 / 30
_CANCELLING = select(Run.cancelling).join(Task).where(Task.id == Attempt.task_id)
_ATTEMPTS = select(Attempt, _CANCELLING.scalar_subquery()).where(among(Attempt.id, "ids"))
_WAITING = _ATTEMPTS.order_by(Attempt.id).with_for_update(of=Attempt)
_SKIPPING = _ATTEMPTS.with_for_update(of=Attempt, skip_locked=True)


class _Beat(NamedTuple):
    principal: Principal
    attempt_id: str
    news: Heartbeat


async def heartbeat(
    backend: Backend, principal: Principal, attempt_id: str, news: Heartbeat
) -> HeartbeatReply:
    principal.require(Capability.WORK)
    beat = _Beat(principal, attempt_id, news)
    if not (news.usage or news.checked):
        return await _stay_alive(backend, beat)
    take, needs_redis = partial(_change, news), bool(news.checked)
    changing = asyncio.create_task(
        batched.on_attempt(backend, principal, attempt_id, take, needs_redis=needs_redis)
    )
    try:
        await asyncio.wait([changing], timeout=backend.settings.lost_after * _PATIENCE)
        if not changing.done() or changing.exception():
            await _stay_alive(backend, beat)
            news.saved = None  # A later heartbeat may be heard before the scope is free.
        return await changing
    finally:
        changing.cancel()


def _change(news: Heartbeat, change: Change, attempt: Attempt) -> HeartbeatReply:
    task = attempt.task
    change.output += heartbeats.new_output(attempt, news)
    reply = heartbeats.hear(change.settings, change.now, attempt, news, task.run.cancelling)
    if news.checked and (unchanged := heartbeats.confirm_release(attempt, news.checked)):
        line.give_up(change, task, unchanged)
    if news.usage:
        budgets.book(change, attempt, news.usage)
        if attempt.deadline:
            reply.allowance = allowances.top_up(change, attempt, change.tenant.month, news.ask)
    return reply


async def _stay_alive(backend: Backend, beat: _Beat) -> HeartbeatReply:
    """With no scope lock and no Redis, so that trouble with either cannot lose an attempt."""
    # Even if its caller stops waiting: a slow coordinator must not lose a live attempt.
    heard = backend.heartbeats.do(beat.principal.tenant, partial(_hear, backend), beat)
    reply = await asyncio.shield(heard)
    # Those whose rows are locked wait apart, on one connection for each scope.
    key = beat.principal.tenant, scope_mark(beat.attempt_id), "locked"
    reply = reply or await backend.changes.do(key, partial(_hear, backend, wait=True), beat)
    if reply is None:
        raise WaveleaseError(Code.NOT_FOUND, no_such("attempt", beat.attempt_id))
    return reply


def _hear(
    backend: Backend, beats: Sequence[_Beat], wait: bool = False
) -> list[HeartbeatReply | None]:
    with backend.database.write(beats[0].principal.tenant) as session:
        tokens.confirm(session, (beat.principal for beat in beats))
        ids = {"ids": [beat.attempt_id for beat in beats]}
        rows = session.execute(_WAITING if wait else _SKIPPING, ids)
        found = {(one.tenant, one.id): (one, cancelling) for one, cancelling in rows}
        now, output = clock(session), list[Output]()
        replies: list[HeartbeatReply | None] = [None] * len(beats)
        for number, (principal, attempt_id, news) in enumerate(beats):
            if row := found.get((principal.tenant, attempt_id)):
                output += heartbeats.new_output(row[0], news)
                replies[number] = heartbeats.hear(backend.settings, now, row[0], news, row[1])
        save_output(session, output)
        return replies
