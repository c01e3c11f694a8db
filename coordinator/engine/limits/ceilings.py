"""Ceilings on running attempts, and the fair wait for room under them.

Money that running attempts hold is a ceiling too: it frees itself when they end.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from math import ceil

from sqlalchemy import and_, exists, func, or_, select
from sqlalchemy.orm import Session

from coordinator.engine.core.change import Change
from coordinator.engine.core.dispatch import MAY_START, PUBLISHED
from coordinator.engine.core.hooks import Feature, Limit
from coordinator.engine.limits import accounts
from coordinator.engine.limits.tenant_limits import has_limits, limits_of
from coordinator.store.statements import among
from coordinator.store.tables import Attempt, Run, Task
from wavelease.api.report import TaskStatus

COMMAND_HARNESS = "command"

# A woken task keeps its turn while its message is out. Without a worker it is not published.
_IN_LINE = and_(MAY_START, or_(Task.status == TaskStatus.WAITING, PUBLISHED))
_IS_ANY_WAITED_FOR = select(exists().where(among(Task.bottleneck, "keys")))


@dataclass(frozen=True)
class Ceiling:
    key: str
    room: int
    words: str


def keys_of(change: Change, task: Task) -> list[str]:
    """All that an attempt of this task counts toward, whether or not it is limited today."""
    return [_key(task, limit) for limit in _limits(change.features, change.session, task)]


def of_task(
    features: Sequence[Feature], session: Session, task: Task, now: datetime
) -> list[Ceiling]:
    limits = {limit.kind: limit for limit in _limits(features, session, task)}
    keys = {kind: _key(task, limit) for kind, limit in limits.items()}
    running = _running(session, task, limits.values())
    found = [
        Ceiling(keys[kind], most - running[keys[kind]], f"{who} may run {most} at once")
        for kind, _, most, who in limits.values()
        if most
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
    for ceiling in of_task(change.features, change.session, task, change.now):
        if ceiling.room <= 0 or ceiling.room <= _ahead(change, task, ceiling):
            return ceiling
    return None


def wake(change: Change, keys: Collection[str]) -> None:
    """Queue as many of this scope's waiters as there is room for, counting other scopes' too."""
    if not (keys and change.session.scalar(_IS_ANY_WAITED_FOR, {"keys": list(keys)})):
        return
    for key in keys:
        for task in _due(change.features, change.session, key, change.now):
            if task.run.scope_id == change.scope.id:
                change.move(task, TaskStatus.QUEUED, "there is room for it")


def with_room(features: Sequence[Feature], session: Session, now: datetime) -> set[tuple[str, str]]:
    """The scope and the key of each waiter whose turn has come."""
    waited_for = select(Task.bottleneck).where(Task.bottleneck.is_not(None)).distinct()
    keys = filter(None, session.scalars(waited_for).all())
    return {(task.run.scope_id, key) for key in keys for task in _due(features, session, key, now)}


def may_be_waited_for(change: Change, task: Task) -> bool:
    run = task.run
    limited = run.options.max_parallel or run.budget_usd or run.budget_tokens
    return bool(limited) or spans_scopes(change, task)


def spans_scopes(change: Change, task: Task) -> bool:
    """Whether it counts toward a limit that other scopes' tasks count toward too."""
    theirs = (limit.most for feature in change.features for limit in feature.limits(task))
    return has_limits(change.session, task.tenant) or any(theirs)


def _running(session: Session, task: Task, limits: Collection[Limit]) -> Counter[str]:
    """By key."""
    if not any(limit.most for limit in limits):
        return Counter()
    live = select(Attempt.ceilings).where(Attempt.deadline.is_not(None))
    return Counter(k for ks in session.scalars(live.filter_by(tenant=task.tenant)) for k in ks)


def _due(features: Sequence[Feature], session: Session, key: str, now: datetime) -> list[Task]:
    line = select(Task).join(Run).where(Task.bottleneck == key, _IN_LINE)
    line = line.order_by(Task.waiting_since, Task.id)
    if (first := session.scalar(line.limit(1))) is None:
        return []
    # With no such ceiling any more, a few go on at a time, and each finds out why at its claim.
    room = min(
        (c.room for c in of_task(features, session, first, now) if c.key == key), default=100
    )
    front = session.scalars(line.limit(max(room, 0)))
    return [task for task in front if task.status == TaskStatus.WAITING]


def _ahead(change: Change, task: Task, ceiling: Ceiling) -> int:
    if ceiling.key in change.without_a_line:
        return 0
    since = task.waiting_since or change.now
    older = select(Task.id).join(Run).where(Task.bottleneck == ceiling.key, _IN_LINE)
    older = older.where(Task.waiting_since < since).limit(ceiling.room)
    ahead = change.session.scalar(select(func.count()).select_from(older.subquery())) or 0
    if not ahead and since == change.now:
        change.without_a_line.add(ceiling.key)
    return ahead


def _limits(features: Sequence[Feature], session: Session, task: Task) -> list[Limit]:
    tenants, run = limits_of(session, task.tenant), task.run
    harness, weight = task.harness or COMMAND_HARNESS, task.spec.weight
    per_repo = tenants.per_repo if run.repository else None
    return [
        Limit("run", task.run_key, run.options.max_parallel, "the run"),
        Limit("repository", run.repository, per_repo, "the repository"),
        Limit("harness", harness, tenants.harness.get(harness), f"the harness {harness}"),
        Limit("weight", weight, tenants.weight.get(weight), f"{weight} work"),
        Limit("tenant", "", tenants.running, "the tenant"),
        *(limit for feature in features for limit in feature.limits(task)),
    ]


def _key(task: Task, limit: Limit) -> str:
    return f"{task.tenant} {limit.kind} {limit.name}"
