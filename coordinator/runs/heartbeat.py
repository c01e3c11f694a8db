"""A running attempt's worker says that it is alive, and hears whether to go on."""

from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import joinedload

from coordinator.access.principal import Capability, Principal
from coordinator.backend import Backend
from coordinator.runs import logs, own_attempt
from coordinator.store.database import clock
from coordinator.store.tables import Attempt, Task
from wavelease.errors import Code, WaveleaseError
from wavelease.wire import Heartbeat, HeartbeatReply


def heartbeat(
    backend: Backend, principal: Principal, attempt_id: str, beat: Heartbeat
) -> HeartbeatReply:
    """This takes no scope lock, so that a busy repository cannot make its attempts look dead."""
    principal.require(Capability.WORK)
    if beat.checked:
        own_attempt.complete_release(backend, principal, attempt_id, beat)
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
        if attempt.deadline is None:
            return HeartbeatReply(stop="the coordinator has given this attempt up")
        attempt.deadline = clock(session) + timedelta(seconds=backend.settings.lost_after)
        stop = "the run was cancelled" if attempt.task.run.cancelling else None
        return HeartbeatReply(stop=stop, releasing=attempt.releasing)
