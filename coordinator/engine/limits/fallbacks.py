"""Moves a task to another harness or model while its own cools down or is out of service."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from coordinator.engine.core import fleet
from coordinator.engine.core.change import Change
from coordinator.engine.limits import cool_downs
from coordinator.store.tables import Attempt, Task
from wavelease.api.lanes import ANY_HARNESS, lane
from wavelease.api.report import Outcome, TaskStatus
from wavelease.plan.briefs import Choice, choices

# A move may cost the conversation, so a task does not soon go back to what has just refused it.
_STAYS_AWAY = timedelta(minutes=10)
_MOVED_AT_ONCE = 100


class Delay(NamedTuple):
    until: datetime
    reason: str


def current(task: Task) -> Choice:
    return choices(task.run.options, task.spec)[task.choice or 0]


def provider_of(task: Task, number: int | None = None) -> str | None:
    """What cools down. Providers limit each model by itself."""
    number = task.choice or 0 if number is None else number
    if task.spec.run or (task.spec.provider and not number):
        return task.spec.provider or task.spec.model_access
    harness, model = choices(task.run.options, task.spec)[number]
    harness = harness or task.harness
    return f"{harness} ({model})" if harness and model else harness


def delay(change: Change, task: Task) -> Delay | None:
    """Why it cannot start as it is. Where it has just been moved, the delay is over at once."""
    provider = provider_of(task)
    until = cool_downs.until(change, provider)
    if task.choice is not None:
        served = fleet.slots_by_queue(change.session, task.tenant, change.now)
        others = _others(change, task, served) if until or not served[task.queue] else {}
        if ready := [number for number, at in others.items() if at <= change.now]:
            return _move(change, task, ready[0])
        if until and others:
            return Delay(min(until, *others.values()), cool_downs.in_words(provider, until))
    return Delay(until, cool_downs.in_words(provider, until)) if until else None


def keep_harness(change: Change, task: Task) -> None:
    """That of its first claim, or an entry that names only a model could go to another."""
    if task.choice == 0 and current(task).harness is None:
        task.spec = task.spec.model_copy(update={"harness": task.harness})
        change.queues.add(task.queue)
        task.queue = _lanes(task)[0]


def stranded(session: Session, now: datetime) -> list[Task]:
    """Ready tasks whose harness is in service on no worker, and that have one which is."""
    found: list[Task] = []
    ready = select(Task).where(Task.status == TaskStatus.QUEUED, Task.choice >= 0)
    for tenant, name in session.execute(
        ready.with_only_columns(Task.tenant, Task.queue).distinct()
    ).all():
        if not (served := fleet.slots_by_queue(session, tenant, now))[name]:
            there = ready.filter_by(tenant=tenant, queue=name).limit(_MOVED_AT_ONCE)
            found += [t for t in session.scalars(there) if any(served[one] for one in _lanes(t))]
    return found


def _others(change: Change, task: Task, served: dict[str, int]) -> dict[int, datetime]:
    """In order, each other choice that a worker could take, and from when."""
    deferred = select(Attempt.choice, func.max(Attempt.ended_at)).group_by(Attempt.choice)
    deferred = deferred.filter_by(task_id=task.id, outcome=Outcome.DEFERRED)
    away = {number: at + _STAYS_AWAY for number, at in change.session.execute(deferred) if at}
    return {
        number: max(away.get(number, change.now), cooling or change.now)
        for number, name in enumerate(_lanes(task))
        if number != task.choice and served[name]
        for cooling in [cool_downs.until(change, provider_of(task, number))]
    }


def _move(change: Change, task: Task, number: int) -> Delay:
    change.queues.add(task.queue)
    task.choice, task.queue, task.next_call = number, _lanes(task)[number], None
    reason = f"moves to {provider_of(task) or 'its own harness'}"
    change.record(task.run, "provider.fallback", reason, task)
    return Delay(change.now, reason)


def _lanes(task: Task) -> Sequence[str]:
    named = choices(task.run.options, task.spec)
    return [lane(task.spec.queue, one.harness or ANY_HARNESS) for one in named]
