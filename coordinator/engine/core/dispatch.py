"""Publishes ready tasks, a few at a time and fairly between runs. The backlog stays in SQL."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any
from uuid import uuid4

import structlog
from sqlalchemy import Connection, Row, and_, bindparam, exists, func, select, true, update
from sqlalchemy.orm import Session

from broker.connection import BrokerError
from broker.queues import Message, agent_queue, attempt_task
from coordinator.engine.core import fleet
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change, label
from coordinator.store.tables import Run, Task
from wavelease.api.report import RunStatus, TaskStatus

log = structlog.get_logger()

# Messages beyond the free slots, so that a slot that frees finds one waiting.
SPARE_MESSAGES = 2
# The rank of a task whose turn in a line has come.
AHEAD_OF_ALL = -(2**62)

MAY_START = and_(Run.status == RunStatus.RUNNING, ~Run.awaits_reservation, ~Run.out_of_budget)
BACKLOG = and_(Task.status == TaskStatus.QUEUED, ~Task.published)
PUBLISHED = and_(Task.status == TaskStatus.QUEUED, Task.published == true())

_HERE = and_(Task.tenant == bindparam("tenant"), Task.queue == bindparam("queue"))
_RUNNING = and_(Task.status == TaskStatus.RUNNING, ~Task.published)
_COUNT = select(func.count()).where(_HERE)
# From each run with a backlog here straight to the next, so that idle runs cost nothing.
_NEXT = select(Task.run_key).where(BACKLOG, _HERE).order_by(Task.run_key).limit(1)
_FIRST = select(_NEXT.scalar_subquery().label("key")).cte(recursive=True)
_WITH_A_BACKLOG = _FIRST.union_all(
    select(_NEXT.where(Task.run_key > _FIRST.c.key).scalar_subquery()).where(
        _FIRST.c.key.is_not(None)
    )
)
_ITS_OWN = _COUNT.where(Task.run_key == Run.key)
# The run that has gone longest without starting a task comes first.
_RUNS = (
    select(
        Run.key,
        Run.run_id,
        (
            _ITS_OWN.where(PUBLISHED).scalar_subquery() + _ITS_OWN.where(_RUNNING).scalar_subquery()
        ).label("under_way"),
        _COUNT.where(PUBLISHED).label("all_published"),
        _COUNT.where(_RUNNING).label("all_running"),
    )
    .join(_WITH_A_BACKLOG, _WITH_A_BACKLOG.c.key == Run.key)
    .where(MAY_START)
    .order_by(Run.last_claim_at.nulls_first(), Run.created_at)
)
_TO_SHELVE = select(Run).join(_WITH_A_BACKLOG, _WITH_A_BACKLOG.c.key == Run.key).where(~MAY_START)
_BEST = (
    select(Task.id, Task.alias, Task.role, Task.spec)
    .where(BACKLOG, _HERE, Task.run_key == bindparam("run_key"))
    .order_by(Task.rank)
    .limit(bindparam("room"))
    .with_for_update(skip_locked=True, key_share=True)
)
_MARK = update(Task).where(Task.id == bindparam("task_id")).values(published=True)


def fill(session: Session, tenant: str, queues: Collection[str], now: datetime) -> list[Message]:
    """Top up these queues. The messages must be published once the transaction has committed.

    This touches other scopes' tasks, so it comes last in a transaction and waits for no row.
    """
    session.flush()
    connection, messages, slots = session.connection(), list[Message](), None
    for queue in queues:
        runs = connection.execute(_RUNS, {"tenant": tenant, "queue": queue}).all()
        if runs:
            slots = slots or fleet.slots_by_queue(session, tenant, now)
            if slots[queue]:
                messages += _fill_queue(connection, tenant, queue, runs, slots[queue])
    if messages:
        connection.execute(_MARK, [{"task_id": m.subject, "message_id": m.id} for m in messages])
    return messages


def in_the_way(session: Session, tenant: str, queue: str) -> Sequence[Run]:
    """Runs that may not start, and whose backlog is not shelved yet."""
    return session.scalars(_TO_SHELVE.limit(100), {"tenant": tenant, "queue": queue}).all()


def shelve(session: Session, run: Run) -> None:
    may_not_start = exists().where(Run.key == run.key, ~MAY_START)
    its_backlog = update(Task).where(Task.run_key == run.key, BACKLOG, may_not_start)
    session.execute(its_backlog.values(published=None))


def unshelve(change: Change, run: Run) -> None:
    """Call this whenever a run may start again."""
    queued = and_(Task.run_key == run.key, Task.status == TaskStatus.QUEUED)
    shelved = update(Task).where(queued, Task.published.is_(None))
    change.session.execute(shelved.values(published=False))
    change.queues.update(change.session.scalars(select(Task.queue).where(queued).distinct()))


def publish(
    backend: Backend, messages: Sequence[Message], failures: Sequence[tuple[str, str]] = ()
) -> None:
    try:
        if messages:
            backend.queues.publish(*messages)
        for message_id, reason in failures:
            backend.queues.show_failure(message_id, reason)
    except BrokerError as error:
        log.warning("could not publish; the reconciler will", error=str(error))


def _fill_queue(
    connection: Connection,
    tenant: str,
    queue: str,
    runs: Sequence[Row[*tuple[Any, ...]]],
    slots: int,
) -> Iterator[Message]:
    free = max(slots - runs[0].all_running, 0)
    room = free + SPARE_MESSAGES - runs[0].all_published
    under_way = {run.key: run.under_way for run in runs}
    backlogs: dict[str, list[Row[*tuple[Any, ...]]]] = {}
    candidates = list(runs)
    while room > 0 and candidates:
        run = min(candidates, key=lambda run: under_way[run.key])
        if run.key not in backlogs:
            which = {"tenant": tenant, "queue": queue, "run_key": run.key, "room": room}
            backlogs[run.key] = list(connection.execute(_BEST, which))[::-1]
        if not backlogs[run.key]:
            candidates.remove(run)
            continue
        task = backlogs[run.key].pop()
        yield Message(
            id=str(uuid4()),  # Always fresh: Celery drops a message whose id was once revoked.
            queue=agent_queue(tenant, queue),
            task=attempt_task(task.role),
            subject=task.id,
            label=f"{label(run.run_id, task.alias)} agent={task.spec.agent}",
        )
        under_way[run.key] += 1
        room -= 1
