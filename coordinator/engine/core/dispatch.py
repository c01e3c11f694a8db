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
from coordinator.engine.core.change import label
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.store.statements import one_of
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
_COUNT = select(func.count()).where(_HERE, Task.run_key == Run.key)
# The run that has gone longest without starting a task comes first.
_RUNS = (
    select(
        Run.key,
        Run.run_id,
        and_(MAY_START, exists().where(BACKLOG, _HERE, Task.run_key == Run.key)).label("backlog"),
        _COUNT.where(PUBLISHED).label("published"),
        _COUNT.where(Task.status == TaskStatus.RUNNING, ~Task.published).label("running"),
    )
    .where(Run.tenant == bindparam("tenant"), one_of(Run.status, OPEN_RUN))
    .order_by(Run.last_claim_at.nulls_first(), Run.created_at)
)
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
        if any(run.backlog for run in runs):
            slots = slots or fleet.slots_by_queue(session, tenant, now)
            if slots[queue]:
                messages += _fill_queue(connection, tenant, queue, runs, slots[queue])
    if messages:
        connection.execute(_MARK, [{"task_id": m.subject, "message_id": m.id} for m in messages])
    return messages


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
    free = max(slots - sum(run.running for run in runs), 0)
    room = free + SPARE_MESSAGES - sum(run.published for run in runs)
    under_way = {run.key: run.published + run.running for run in runs}
    backlogs: dict[str, list[Row[*tuple[Any, ...]]]] = {}
    candidates = [run for run in runs if run.backlog]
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
