"""A running attempt's worker says that it is alive, and hears whether to go on."""

from datetime import timedelta

from sqlalchemy import BigInteger, Boolean, bindparam, case, literal_column, select, update
from sqlalchemy.orm import Session

from coordinator.access.principal import Capability, Principal
from coordinator.backend import Backend
from coordinator.policy import budgets
from coordinator.runs import logs, own_attempt
from coordinator.runs.transaction import changing_attempt
from coordinator.store.database import clock
from coordinator.store.tables import Attempt, Run, Task
from wavelease.errors import Code, WaveleaseError
from wavelease.report import Outcome
from wavelease.wire import Allowance, Heartbeat, HeartbeatReply, Usage

_PASSES = bindparam("passes", type_=BigInteger)
_ITS_TASK = Task.id == literal_column("attempts.task_id")
# Built once, and run without the ORM: no other statement is run so often.
_EXTEND = (
    update(Attempt)
    .where(Attempt.tenant == bindparam("whose"), Attempt.id == bindparam("which"))
    .where(Attempt.deadline.is_not(None))
    .values(
        stalled=Attempt.stalled & bindparam("still_quiet", type_=Boolean),
        passes_done=case((Attempt.passes_done < _PASSES, _PASSES), else_=Attempt.passes_done),
    )
    .returning(
        Attempt.asked,
        Attempt.releasing,
        select(Run.cancelling).join(Task).where(_ITS_TASK).scalar_subquery(),
    )
)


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
    with backend.database.write() as session:
        now = clock(session)
        news = {
            "whose": principal.tenant,
            "which": attempt_id,
            "deadline": now + timedelta(seconds=backend.settings.lost_after),
            "quiet_since": now - timedelta(seconds=beat.quiet_for),
            "still_quiet": beat.quiet_for >= backend.settings.stall_after,
            "passes": beat.passes_done,
        }
        live = session.connection().execute(_EXTEND, news).first()
        if live is None or beat.log or beat.raw or beat.saved:
            _keep_output(session, principal, attempt_id, beat)
    if live is None:
        return HeartbeatReply(stop="the coordinator has given this attempt up")
    asked, releasing, cancelling = live
    return HeartbeatReply(
        stop="the run was cancelled" if cancelling else None,
        asked=asked,
        releasing=[path for path in releasing if path not in beat.checked],
    )


def _keep_output(session: Session, principal: Principal, attempt_id: str, beat: Heartbeat) -> None:
    query = select(Attempt).filter_by(tenant=principal.tenant, id=attempt_id).with_for_update()
    if (attempt := session.scalar(query)) is None:
        raise WaveleaseError(Code.NOT_FOUND, f"There is no attempt {attempt_id!r}.")
    logs.append(session, attempt, beat)
    if beat.saved and (attempt.deadline or attempt.outcome == Outcome.LOST):
        attempt.commit = beat.saved


def _meter(backend: Backend, caller: Principal, attempt_id: str, usage: Usage) -> Allowance | None:
    with changing_attempt(backend, caller.actor, caller.tenant, attempt_id) as (change, attempt):
        budgets.book(change, attempt, usage)
        return budgets.top_up(change, attempt) if attempt.deadline else None
