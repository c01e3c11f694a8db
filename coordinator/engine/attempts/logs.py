"""Stores and reads what attempts print."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.queries import find_run, find_task
from coordinator.engine.core.rules import IDLE, LIVE
from coordinator.store.tables import Attempt, LogChunk
from wavelease.api.report import Log
from wavelease.api.wire import MAX_LOG, Heartbeat
from wavelease.errors import Code, WaveleaseError

# A worker cuts the log itself and says so. This leaves room for that, and bounds one that does not.
_HARD_LIMIT = MAX_LOG + 1_000
_CHUNKS_PER_READ = 16


def append(session: Session, attempt: Attempt, beat: Heartbeat) -> None:
    def added(raw: bool, size: int, offset: int, text: str) -> int:
        """A worker that missed our reply sends the same text again, so keep only what is new."""
        if new := text[max(size - offset, 0) :][: _HARD_LIMIT - size]:
            whose = {"tenant": attempt.tenant, "attempt_id": attempt.id, "raw": raw}
            session.add(LogChunk(**whose, end=size + len(new), text=new))
        return size + len(new)

    attempt.log_size = added(False, attempt.log_size, beat.log_offset, beat.log)
    attempt.raw_size = added(True, attempt.raw_size, beat.raw_offset, beat.raw)


def read(
    backend: Backend,
    principal: Principal,
    run_id: str,
    alias: str,
    number: int | None,
    offset: int,
    raw: bool = False,
) -> Log:
    """From `offset` on, in attempt `number` or else the latest."""
    principal.require(Capability.READ_CONTENT)
    with backend.database.read() as session:
        task = find_task(session, find_run(session, principal, run_id), alias)
        query = select(Attempt).filter_by(task_id=task.id, number=number or task.attempts)
        attempt, ended = session.scalar(query), task.status not in (*IDLE, *LIVE)
        if attempt is None:
            if number:
                raise WaveleaseError(Code.NOT_FOUND, f"Task {alias!r} has no attempt {number}.")
            return Log(attempt=None, text="", offset=0, complete=False, task_ended=ended)
        later = (
            select(LogChunk).filter_by(attempt_id=attempt.id, raw=raw).where(LogChunk.end > offset)
        )
        chunks = session.scalars(later.order_by(LogChunk.end).limit(_CHUNKS_PER_READ)).all()
        end = chunks[-1].end if chunks else offset
        text = "".join(chunk.text for chunk in chunks)
        return Log(
            attempt=attempt.number,
            text=text[len(text) - (end - offset) :],
            offset=end,
            complete=attempt.deadline is None
            and end >= (attempt.raw_size if raw else attempt.log_size),
            task_ended=ended,
        )
