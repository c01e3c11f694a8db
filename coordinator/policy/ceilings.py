"""Ceilings on running attempts, and the fair wait for room under them.

Money that running attempts hold is a ceiling too: it frees itself when they end.
"""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from math import ceil

from sqlalchemy import and_, func, or_, select
from sqlalchemy.orm import Session

from coordinator.policy import accounts
from coordinator.policy.limits import has_limits, limits_of
from coordinator.runs.change import Change
from coordinator.runs.dispatch import MAY_START, PUBLISHED
from coordinator.store.tables import Attempt, Purpose, Run, Task
from wavelease.report import TaskStatus

COMMAND_HARNESS = "command"

# A woken task keeps its turn while its message is out. Without a worker it is not published.
_IN_LINE = and_(MAY_START, or_(Task.status == TaskStatus.WAITING, PUBLISHED))


@dataclass(frozen=True)
class Ceiling:
    key: str
    room: int
    words: str


def keys_of(task: Task) -> list[str]:
    """All that an attempt of this task counts toward, whether or not it is limited today."""
    return list(_keys(task).values())


def capacity_of(run: Run) -> int | None:
    counts = run.initiative_key and not run.is_consult
    return run.initiative.capacity if counts and run.initiative else None


def of_task(session: Session, task: Task, now: datetime) -> list[Ceiling]:
    limits, keys, weight = limits_of(session, task.tenant), _keys(task), task.spec.weight
    harness = task.harness or COMMAND_HARNESS
    most = {
        "run": (task.run.options.max_parallel, "the run"),
        "repository": (limits.per_repo if task.run.repository else None, "the repository"),
        "harness": (limits.harness.get(harness), f"the harness {harness}"),
        "weight": (limits.weight.get(weight), f"{weight} work"),
        "tenant": (limits.running, "the tenant"),
        "initiative": (capacity_of(task.run), "the initiative"),
        "deployment": (1 if "deployment" in keys else None, "a repository's deployments"),
    }
    found = []
    if any(limit for limit, _ in most.values()):
        live = select(Attempt.ceilings).where(Attempt.deadline.is_not(None))
        running = Counter(
            k for ks in session.scalars(live.filter_by(tenant=task.tenant)) for k in ks
        )
        found = [
            Ceiling(keys[kind], limit - running[keys[kind]], f"{who} may run {limit} at once")
            for kind, (limit, who) in most.items()
            if limit
        ]
    for account in accounts.of_task(session, task, now):
        if account.level != "task" and not account.is_too_low_for(task):
            words = f"running attempts hold what is left of the {account.level}'s budget"
            need = account.needed_by(task)
            room = min(ceil(account.free / account.slice), account.free // need)
            found.append(Ceiling(keys[account.level], room, words))
    return found


def in_the_way(change: Change, task: Task) -> Ceiling | None:
    """Room goes first to those that have waited longer for it."""
    for ceiling in of_task(change.session, task, change.now):
        if ceiling.room <= 0 or ceiling.room <= _ahead(change, task, ceiling):
            return ceiling
    return None


def wake(change: Change, key: str) -> None:
    """Queue as many of this scope's waiters as there is room for, counting other scopes' too."""
    for task in _due(change.session, key, change.now):
        if task.run.scope_id == change.scope.id:
            change.move(task, TaskStatus.QUEUED, "there is room for it")


def with_room(session: Session, now: datetime) -> set[tuple[str, str]]:
    """The scope and the key of each waiter whose turn has come."""
    waited_for = select(Task.bottleneck).where(Task.bottleneck.is_not(None)).distinct()
    keys = filter(None, session.scalars(waited_for).all())
    return {(task.run.scope_id, key) for key in keys for task in _due(session, key, now)}


def may_be_waited_for(change: Change, task: Task) -> bool:
    run = task.run
    limited = run.options.max_parallel or run.budget_usd or run.budget_tokens or capacity_of(run)
    return bool(limited) or has_limits(change.session, task.tenant)


def _due(session: Session, key: str, now: datetime) -> list[Task]:
    line = select(Task).join(Run).where(Task.bottleneck == key, _IN_LINE)
    line = line.order_by(Task.waiting_since, Task.id)
    if (first := session.scalar(line.limit(1))) is None:
        return []
    # With no such ceiling any more, a few go on at a time, and each finds out why at its claim.
    room = min((c.room for c in of_task(session, first, now) if c.key == key), default=100)
    front = session.scalars(line.limit(max(room, 0)))
    return [task for task in front if task.status == TaskStatus.WAITING]


def _ahead(change: Change, task: Task, ceiling: Ceiling) -> int:
    since = task.waiting_since or change.now
    older = select(Task.id).join(Run).where(Task.bottleneck == ceiling.key, _IN_LINE)
    older = older.where(Task.waiting_since < since).limit(ceiling.room)
    return change.session.scalar(select(func.count()).select_from(older.subquery())) or 0


def _keys(task: Task) -> dict[str, str]:
    names = {
        "run": task.run_key,
        "repository": task.run.repository,
        "harness": task.harness or COMMAND_HARNESS,
        "weight": task.spec.weight,
        "tenant": "",
    }
    if task.run.initiative_key and not task.run.is_consult:
        names["initiative"] = task.run.initiative_key
    if task.purpose in (Purpose.DEPLOY, Purpose.VERIFY):
        names["deployment"] = task.run.repository
    return {kind: f"{task.tenant} {kind} {name}" for kind, name in names.items()}
