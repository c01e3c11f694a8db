"""Keeps a model's conversation between its task's attempts, so that any worker can resume it."""

from sqlalchemy.orm import Session

from coordinator.access.loaders import find_attempt
from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.store.tables import Attempt, Conversation, Task
from wavelease.api.wire import PackedConversation
from wavelease.errors import Code, WaveleaseError


def key_of(task: Task) -> str:
    return task.continues or task.id


def get(backend: Backend, principal: Principal, attempt_id: str) -> PackedConversation:
    with backend.database.read() as session:
        row = session.get(Conversation, key_of(_live(session, principal, attempt_id).task))
        return PackedConversation(content=row.content if row else "")


def put(
    backend: Backend, principal: Principal, attempt_id: str, packed: PackedConversation
) -> PackedConversation:
    with backend.database.write() as session:
        attempt = _live(session, principal, attempt_id, lock=True)
        session.merge(
            Conversation(
                tenant=attempt.tenant, task_id=key_of(attempt.task), content=packed.content
            )
        )
    return PackedConversation()


def _live(session: Session, principal: Principal, attempt_id: str, lock: bool = False) -> Attempt:
    """A stale attempt must not replace what its successor has saved."""
    if (attempt := find_attempt(session, principal, attempt_id, lock)).deadline is None:
        raise WaveleaseError(Code.NOT_FOUND, f"There is no running attempt {attempt_id!r}.")
    return attempt
