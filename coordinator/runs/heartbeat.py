"""A running attempt's worker says that it is alive, and hears whether to go on."""

from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import joinedload

from coordinator.access.principal import Capability, Principal
from coordinator.backend import Backend
from coordinator.policy import budgets
from coordinator.runs import logs, own_attempt
from coordinator.runs.transaction import changing_attempt
from coordinator.store.database import clock
from coordinator.store.tables import Attempt, Task
from wavelease.errors import Code, WaveleaseError
from wavelease.report import Outcome
from wavelease.wire import Allowance, Heartbeat, HeartbeatReply, Usage


def heartbeat(
    backend: Backend, principal: Principal, attempt_id: str, beat: Heartbeat
) -> HeartbeatReply:
    principal.require(Capability.WORK)
    reply = _stay_alive(backend, principal, attempt_id, beat)
    if beat.checked:
        own_attempt.complete_release(backend, principal, attempt_id, beat)
    if beat.usage:
        reply.allowance = _meter(backend, principal, attempt_id, beat.usage)
    return reply


def _stay_alive(
    backend: Backend, principal: Principal, attempt_id: str, beat: Heartbeat
) -> HeartbeatReply:
    """With no scope lock and no Redis, so that trouble with either cannot lose an attempt."""
    query = (
        select(Attempt)
        .filter_by(tenant=principal.tenant, id=attempt_id)
        .options(joinedload(Attempt.task, innerjoin=True).joinedload(Task.run, innerjoin=True))
        .with_for_update(of=Attempt)
    )
    with backend.database.write() as session:
        attempt = session.scalar(query)
        if attempt is None:
            raise WaveleaseError(Code.NOT_FOUND, f"There is no attempt {attempt_id!r}.")
        logs.append(session, attempt, beat)
        if beat.saved and (attempt.deadline or attempt.outcome == Outcome.LOST):
            attempt.commit = beat.saved
        if attempt.deadline is None:
            return HeartbeatReply(stop="the coordinator has given this attempt up")
        now = clock(session)
        attempt.deadline = now + timedelta(seconds=backend.settings.lost_after)
        attempt.quiet_since = now - timedelta(seconds=beat.quiet_for)
        attempt.stalled = attempt.stalled and beat.quiet_for >= backend.settings.stall_after
        attempt.passes_done = max(attempt.passes_done, beat.passes_done)
        stop = "the run was cancelled" if attempt.task.run.cancelling else None
        releasing = [path for path in attempt.releasing if path not in beat.checked]
        return HeartbeatReply(stop=stop, asked=attempt.asked, releasing=releasing)


def _meter(backend: Backend, caller: Principal, attempt_id: str, usage: Usage) -> Allowance | None:
    with changing_attempt(backend, caller.actor, caller.tenant, attempt_id) as (change, attempt):
        budgets.book(change, attempt, usage)
        return budgets.top_up(change, attempt) if attempt.deadline else None
