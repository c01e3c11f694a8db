"""A running attempt's worker says that it is alive, and hears whether to go on."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from anyio.to_thread import run_sync
from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access import tokens
from coordinator.access.principal import Capability, Principal
from coordinator.engine.attempts import batched, logs, own_attempt
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.lifecycle.transaction import no_such
from coordinator.engine.limits import allowances, budgets
from coordinator.store.database import clock
from coordinator.store.statements import among
from coordinator.store.tables import Attempt, Run, Task
from wavelease.api.report import Outcome
from wavelease.api.spending import Allowance, Ask, Usage
from wavelease.api.wire import Heartbeat, HeartbeatReply
from wavelease.errors import Code, WaveleaseError
from wavelease.settings import Settings

_CANCELLING = select(Run.cancelling).join(Task).where(Task.id == Attempt.task_id)
_ATTEMPTS = select(Attempt, _CANCELLING.scalar_subquery()).where(among(Attempt.id, "ids"))
_WAITING = _ATTEMPTS.with_for_update(of=Attempt)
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
    reply = await backend.heartbeats.do(principal.tenant, partial(_stay_alive, backend), beat)
    # One whose row is locked waits for it alone, and so holds up no other.
    reply = reply or (await run_sync(partial(_stay_alive, backend, [beat], wait=True)))[0]
    if reply is None:
        raise WaveleaseError(Code.NOT_FOUND, no_such("attempt", attempt_id))
    change = partial(batched.on_attempt, backend, principal, attempt_id)
    if news.checked:
        await change(partial(own_attempt.complete_release, news.checked))
    if news.usage:
        reply.allowance = await change(partial(_meter, news.usage, news.ask), needs_redis=False)
    return reply


def _stay_alive(
    backend: Backend, beats: Sequence[_Beat], wait: bool = False
) -> list[HeartbeatReply | None]:
    """With no scope lock and no Redis, so that trouble with either cannot lose an attempt."""
    with backend.database.write(beats[0].principal.tenant) as session:
        tokens.confirm(session, (beat.principal for beat in beats))
        ids = {"ids": [beat.attempt_id for beat in beats]}
        rows = session.execute(_WAITING if wait else _SKIPPING, ids)
        found = {(one.tenant, one.id): (one, cancelling) for one, cancelling in rows}
        hear = partial(_hear, session, backend.settings, clock(session))
        return [
            hear(*row, news) if (row := found.get((principal.tenant, attempt_id))) else None
            for principal, attempt_id, news in beats
        ]


def _hear(
    session: Session,
    settings: Settings,
    now: datetime,
    attempt: Attempt,
    cancelling: bool,
    news: Heartbeat,
) -> HeartbeatReply:
    logs.append(session, attempt, news)
    if news.saved and (attempt.deadline or attempt.outcome == Outcome.LOST):
        attempt.commit = news.saved
    if attempt.deadline is None:
        return HeartbeatReply(stop="the coordinator has given this attempt up")
    attempt.deadline = now + timedelta(seconds=settings.lost_after)
    attempt.quiet_since = now - timedelta(seconds=news.quiet_for)
    attempt.stalled = attempt.stalled and news.quiet_for >= settings.stall_after
    attempt.passes_done = max(attempt.passes_done, news.passes_done)
    return HeartbeatReply(
        stop="the run was cancelled" if cancelling else None,
        asked=attempt.asked,
        releasing=[path for path in attempt.releasing if path not in news.checked],
    )


def _meter(usage: Usage, ask: Ask | None, change: Change, attempt: Attempt) -> Allowance | None:
    budgets.book(change, attempt, usage)
    return allowances.top_up(change, attempt, ask) if attempt.deadline else None
