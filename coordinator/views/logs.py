"""Reads what attempts print."""

from sqlalchemy import func, select

from coordinator.access.loaders import find_task, reading_run
from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.rules.states import IDLE, LIVE
from coordinator.store.tables import Attempt, LogChunk
from wavelease.api.report import Log
from wavelease.errors import Code, WaveleaseError

# A chunk may be one line, or half a megabyte.
_MOST_CHUNKS, _MOST_CHARACTERS = 2_000, 2_000_000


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
    with reading_run(backend, principal, run_id, content=True) as (session, run):
        task = find_task(session, run, alias)
        query = select(Attempt).filter_by(task_id=task.id, number=number or task.attempts)
        attempt, ended = session.scalar(query), task.status not in (*IDLE, *LIVE)
        if attempt is None:
            if number:
                raise WaveleaseError(Code.NOT_FOUND, f"Task {alias!r} has no attempt {number}.")
            return Log(attempt=None, text="", offset=0, complete=False, task_ended=ended)
        later = (
            select(LogChunk).filter_by(attempt_id=attempt.id, raw=raw).where(LogChunk.end > offset)
        )
        first_end = later.with_only_columns(func.min(LogChunk.end)).correlate(None)
        near = later.where(LogChunk.end <= first_end.scalar_subquery() + _MOST_CHARACTERS)
        chunks = session.scalars(near.order_by(LogChunk.end).limit(_MOST_CHUNKS)).all()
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
