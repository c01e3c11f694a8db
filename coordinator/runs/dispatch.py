"""Publishes ready tasks, a few at a time and fairly between runs. The backlog stays in SQL."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from uuid import uuid4

import structlog
from sqlalchemy import ColumnElement, and_, exists, func, or_, select, true
from sqlalchemy.orm import Session

from broker.connection import BrokerError
from broker.queues import Message, agent_queue, attempt_task
from coordinator.backend import Backend
from coordinator.runs import fleet
from coordinator.runs.change import label
from coordinator.store.tables import Run, Task
from wavelease.report import RunStatus, TaskStatus

log = structlog.get_logger()

# Messages beyond the free slots, so that a slot that frees finds one waiting.
SPARE_MESSAGES = 2

MAY_START = and_(Run.status == RunStatus.RUNNING, ~Run.awaits_reservation, ~Run.out_of_budget)
BACKLOG = and_(Task.status == TaskStatus.QUEUED, ~Task.published)
PUBLISHED = and_(Task.status == TaskStatus.QUEUED, Task.published == true())


def fill(session: Session, tenant: str, queues: Collection[str], now: datetime) -> list[Message]:
    """Top up these queues. The messages must be published once the transaction has committed.

    This touches other scopes' tasks, so it comes last in a transaction and waits for no row.
    """
    messages: list[Message] = []
    slots = None
    for queue in queues:
        here = and_(Task.tenant == tenant, Task.queue == queue)
        if runs := _runs_with_backlog(session, tenant, here):
            slots = slots or fleet.slots_by_queue(fleet.live_workers(session, tenant, now))
            if slots[queue]:
                messages += _fill_queue(session, here, runs, slots[queue])
    return messages


def publish(
    backend: Backend, messages: Sequence[Message], failures: Sequence[tuple[str, str]] = ()
) -> None:
    try:
        for message in messages:
            backend.queues.publish(message)
        for message_id, reason in failures:
            backend.queues.show_failure(message_id, reason)
    except BrokerError as error:
        log.warning("could not publish; the reconciler will", error=str(error))


def _runs_with_backlog(session: Session, tenant: str, here: ColumnElement[bool]) -> Sequence[Run]:
    """The run that has gone longest without starting a task comes first."""
    query = (
        select(Run)
        .where(Run.tenant == tenant, MAY_START)
        .where(exists().where(BACKLOG, here, Task.run_key == Run.key))
        .order_by(Run.last_claim_at.nulls_first(), Run.created_at)
    )
    return session.scalars(query).all()


def _fill_queue(
    session: Session, here: ColumnElement[bool], runs: Sequence[Run], slots: int
) -> Iterator[Message]:
    under_way, by_status = Counter[str](), Counter[TaskStatus]()
    counts = (
        select(Task.run_key, Task.status, func.count())
        .where(here, or_(PUBLISHED, Task.status == TaskStatus.RUNNING))
        .group_by(Task.run_key, Task.status)
    )
    for run_key, status, number in session.execute(counts):
        under_way[run_key] += number
        by_status[status] += number
    free = max(slots - by_status[TaskStatus.RUNNING], 0)
    room = free + SPARE_MESSAGES - by_status[TaskStatus.QUEUED]

    backlogs: dict[str, list[Task]] = {}
    candidates = list(runs)
    while room > 0 and candidates:
        run = min(candidates, key=lambda run: under_way[run.key])
        if run.key not in backlogs:
            best = select(Task).where(BACKLOG, here, Task.run_key == run.key).order_by(Task.rank)
            locked = best.limit(room).with_for_update(skip_locked=True, key_share=True)
            backlogs[run.key] = list(session.scalars(locked))[::-1]
        if not backlogs[run.key]:
            candidates.remove(run)
            continue
        yield _message(run, backlogs[run.key].pop())
        under_way[run.key] += 1
        room -= 1


def _message(run: Run, task: Task) -> Message:
    # Always a fresh id: Celery drops a message whose id was once revoked.
    task.published, task.message_id = True, str(uuid4())
    return Message(
        id=task.message_id,
        queue=agent_queue(task.tenant, task.queue),
        task=attempt_task(task.role),
        subject=task.id,
        label=f"{label(run.run_id, task.alias)} agent={task.spec.agent}",
    )
