"""What a run's running attempts hold of its budgets, read once in a transaction.

Only the holder of the scope's lock changes that, so the rest is worked out in memory.
"""

from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from coordinator.store.tables import Attempt
from wavelease.api.spending import Dimension

# SQLite uses the index on `deadline` for a comparison, but not for `IS NOT NULL`.
_HAS_A_DEADLINE = Attempt.deadline > datetime(2000, 1, 1, tzinfo=UTC)
_RUNNING = select(
    Attempt.id,
    Attempt.task_id,
    Attempt.deadline,
    Attempt.allowed_usd,
    Attempt.spent_usd,
    Attempt.allowed_tokens,
    Attempt.spent_tokens,
).where(_HAS_A_DEADLINE, Attempt.task.has(run_key=bindparam("run_key")))


@dataclass(frozen=True, slots=True)
class _Stored:
    id: str
    task_id: str
    deadline: datetime | None
    allowed_usd: int | None
    spent_usd: int
    allowed_tokens: int | None
    spent_tokens: int


Holder = Attempt | _Stored


def follow(session: Session, attempt: Attempt) -> None:
    """Call this of an attempt that starts, stops, spends, or has its allowance changed."""
    session.info.setdefault(("followed", attempt.task.run_key), {})[attempt.id] = attempt


def running(session: Session, run_key: str) -> list[Holder]:
    if ("running", run_key) not in session.info:
        rows = session.connection().execute(_RUNNING, {"run_key": run_key})
        session.info["running", run_key] = {row.id: _Stored(*row) for row in rows}
    known = session.info["running", run_key] | session.info.get(("followed", run_key), {})
    return [holder for holder in known.values() if holder.deadline]


def unspent(holder: Holder, dimension: Dimension) -> int:
    if dimension == "usd":
        return max((holder.allowed_usd or 0) - holder.spent_usd, 0)
    return max((holder.allowed_tokens or 0) - holder.spent_tokens, 0)
