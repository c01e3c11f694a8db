"""One line for each attempt, whether its run is still there or has been removed."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, case, func, insert, select, update
from sqlalchemy.orm import Session

from coordinator.access import clearance
from coordinator.engine.rules.states import IDLE, LIVE
from coordinator.store.tables import Attempt, Delivery, Event, PastAttempt, PastRun, Run, Task
from wavelease.api.delivery import Stage
from wavelease.api.report import TaskStatus
from wavelease.api.spending import Usage

_AT_A_TIME = 2_000
_ENDED = func.coalesce(Attempt.ended_at, Attempt.started_at)
_OUTCOME = case(
    (Task.status.in_((*IDLE, *LIVE)), "open"),
    (Task.status == TaskStatus.FAILED, "failed"),
    ((Task.status != TaskStatus.DONE) | (Delivery.stage == Stage.CLOSED), "abandoned"),
    else_="landed",
)
_PRESENT = (
    select(Attempt.id, Task.run_key, _ENDED, Task.alias, Task.spec, _OUTCOME)
    .add_columns(Attempt.spent_usd, Attempt.spent_tokens, Attempt.usage)
    .join_from(Attempt, Task)
    .join(Run)
    .outerjoin(Delivery, Delivery.run_key == Run.key)
    .where(Attempt.halted_by.is_distinct_from(Attempt.worker))  # Not a person's own takeover.
)


class Line(NamedTuple):
    """`PastAttempt` says what its fields mean."""

    id: str
    run_key: str
    at: datetime
    alias: str
    agent: str | None
    outcome: str
    spent_usd: int
    spent_tokens: int
    usage: Usage | None


def since(session: Session, tenant: str, first: datetime) -> Iterator[Line]:
    yield from _present(session, Attempt.tenant == tenant, first <= _ENDED)
    yield from _past(session, PastAttempt.tenant == tenant, PastAttempt.at >= first)


def latest_landed(session: Session, tenant: str, repository: str, most: int) -> list[Line]:
    """Of those that cost anything."""
    here = Run.tenant == tenant, Run.repository == repository, Task.status == TaskStatus.DONE
    found = list(_present(session, *here, Attempt.spent_usd > 0, most=most))
    past = PastRun.tenant == tenant, PastRun.repository == repository, PastAttempt.spent_usd > 0
    return found + list(
        _past(session, *past, PastAttempt.outcome == "landed", most=most - len(found))
    )


def outline(run: Run) -> PastRun:
    """All that is needed of a run to account for it."""
    past = PastRun(tenant=run.tenant, key=run.key, run_id=run.run_id, labels=run.options.labels)
    past.level, past.submitted_by = clearance.level_of(run), run.submitted_by
    past.repository = run.repository
    return past


def archive(session: Session, run: Run) -> None:
    """Before it is removed."""
    session.add(outline(run))
    session.flush()
    lines = list(_present(session, Task.run_key == run.key))
    if lines:
        session.execute(insert(PastAttempt), [{"tenant": run.tenant, **x._asdict()} for x in lines])
    its_events = update(Event).filter_by(run_key=run.key)
    session.execute(its_events.values(run_key=None, past_run_key=run.key))


def _present(
    session: Session, *where: ColumnElement[bool], most: int | None = None
) -> Iterator[Line]:
    query = _PRESENT.where(*where)
    query = query if most is None else query.order_by(_ENDED.desc()).limit(most)
    for id_, run_key, at, alias, spec, *rest in session.execute(
        query.execution_options(yield_per=_AT_A_TIME)
    ):
        yield Line(id_, run_key, at, alias, None if spec.run else spec.agent, *rest)


def _past(session: Session, *where: ColumnElement[bool], most: int | None = None) -> Iterator[Line]:
    query = select(*(getattr(PastAttempt, name) for name in Line._fields)).join(PastRun)
    query = query.where(*where)
    query = query if most is None else query.order_by(PastAttempt.at.desc()).limit(most)
    for row in session.execute(query.execution_options(yield_per=_AT_A_TIME)):
        yield Line(*row)
