"""Named locks: leases on things outside git, which exclude each other across a tenant.

A task takes all of its locks at once, in the order of first asking, and holds them until its
attempt has ended. They span scopes, so they live in SQL alone, under the tenant's row lock.
"""

from datetime import datetime

from sqlalchemy import ColumnElement, and_, delete, exists, or_, select
from sqlalchemy.orm import Session

from coordinator.engine.core import fleet
from coordinator.engine.core.change import Change
from coordinator.engine.core.dispatch import AHEAD_OF_ALL, MAY_START
from coordinator.store.tables import Lease, LeaseState, Lock, Run, Task, Wait
from wavelease.api.report import TaskStatus

_WITH_OWNERS = select(Lock).join(Task).join(Run)
_OLDEST_FIRST = (Lock.held.desc(), Lock.since, Lock.task_id)


def ask(change: Change, task: Task) -> str | None:
    """Join the line, and say what the task waits for. If nothing, `take` may follow."""
    if not task.spec.locks:
        return None
    session = change.session
    change.tenant.lock()
    if not _of(session, task):
        session.add_all(
            Lock(tenant=task.tenant, name=name, task=task, held=False, since=change.now)
            for name in set(task.spec.locks)
        )
    return obstacle(session, task, change.now)


def take(change: Change, task: Task) -> None:
    for lock in _of(change.session, task) if task.spec.locks else ():
        lock.held, lock.since = True, change.now


def release(change: Change, task: Task) -> None:
    """Give up all that the task holds or waits for."""
    if task.spec.locks:
        change.session.execute(delete(Lock).filter_by(task_id=task.id))
        change.unlocked.update(task.spec.locks)


def wake(change: Change, name: str) -> None:
    task = _due(change.session, change.scope.tenant, name, change.now)
    if task and task.run.scope_id == change.scope.id:
        change.move(task, TaskStatus.QUEUED, "its locks are free")
        task.rank = min(task.rank, AHEAD_OF_ALL)


def with_a_turn(session: Session, now: datetime) -> set[tuple[str, str]]:
    """The scope and the lock of each waiter whose turn has come."""
    wanted = select(Lock.tenant, Lock.name).join(Task).where(Task.wait == Wait.LOCK).distinct()
    due = ((_due(session, *lock, now), lock.name) for lock in session.execute(wanted).all())
    return {(task.run.scope_id, name) for task, name in due if task}


def obstacle(session: Session, task: Task, now: datetime) -> str | None:
    waits = in_line(session, task.tenant, now)
    for own in _of(session, task):
        older = or_(Lock.since < own.since, and_(Lock.since == own.since, Lock.task_id < task.id))
        others = _WITH_OWNERS.where(Lock.tenant == own.tenant, Lock.name == own.name)
        ahead = others.where(Lock.task_id != task.id, or_(Lock.held, and_(older, waits)))
        if other := session.scalar(ahead.order_by(*_OLDEST_FIRST).limit(1)):
            where = "" if other.task.run is task.run else f" in run {other.task.run.run_id}"
            how = "holds" if other.held else "is ahead in line for"
            return f"a lock: {other.task.alias}{where} {how} {own.name}"
    return None


def _of(session: Session, task: Task) -> list[Lock]:
    return list(session.scalars(select(Lock).filter_by(task_id=task.id).order_by(Lock.name)))


def _due(session: Session, tenant: str, name: str, now: datetime) -> Task | None:
    line = _WITH_OWNERS.where(Lock.tenant == tenant, Lock.name == name)
    line = line.where(Lock.held | in_line(session, tenant, now))
    first = session.scalar(line.order_by(*_OLDEST_FIRST).limit(1))
    if first and first.task.wait == Wait.LOCK and not obstacle(session, first.task, now):
        return first.task
    return None


def in_line(session: Session, tenant: str, now: datetime) -> ColumnElement[bool]:
    """A task that could not start anyway holds up nobody. It keeps its age."""
    served = [queue for queue, slots in fleet.slots_by_queue(session, tenant, now).items() if slots]
    # Behind a reservation it could wait for a run that itself wants the lock.
    for_paths = exists().where(Lease.owner == Task.id, Lease.state == LeaseState.IN_LINE)
    queued = and_(Task.status == TaskStatus.QUEUED, Task.queue.in_(served))
    return and_(MAY_START, or_(Task.wait == Wait.LOCK, queued, for_paths))
