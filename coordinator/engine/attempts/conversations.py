"""Keeps a model's conversation between its task's attempts, so that any worker can resume it."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access import clearance
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.store.tables import Attempt, Conversation
from wavelease.api.wire import PackedConversation
from wavelease.errors import Code, WaveleaseError


def get(backend: Backend, principal: Principal, attempt_id: str) -> PackedConversation:
    principal.require(Capability.WORK)
    with backend.database.read() as session:
        row = session.get(Conversation, _live(session, principal, attempt_id).task_id)
        return PackedConversation(content=row.content if row else "")


def put(
    backend: Backend, principal: Principal, attempt_id: str, packed: PackedConversation
) -> PackedConversation:
    principal.require(Capability.WORK)
    with backend.database.write() as session:
        attempt = _live(session, principal, attempt_id, lock=True)
        session.merge(
            Conversation(tenant=attempt.tenant, task_id=attempt.task_id, content=packed.content)
        )
    return PackedConversation()


def _live(session: Session, principal: Principal, attempt_id: str, lock: bool = False) -> Attempt:
    """A stale attempt must not replace what its successor has saved."""
    query = select(Attempt).filter_by(tenant=principal.tenant, id=attempt_id)
    attempt = session.scalar(query.with_for_update() if lock else query)
    if attempt is None or attempt.deadline is None:
        raise WaveleaseError(Code.NOT_FOUND, f"There is no running attempt {attempt_id!r}.")
    clearance.require(session, principal, attempt.task.run)
    return attempt
