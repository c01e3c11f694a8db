"""Ceilings on running attempts, and the fair wait for room under them.

Money that running attempts hold is a ceiling too: it frees itself when they end.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from math import ceil

from sqlalchemy import and_, bindparam, exists, func, or_, select
from sqlalchemy.orm import Session

from coordinator.engine.core.change import Change
from coordinator.engine.core.dispatch import MAY_START, PUBLISHED
from coordinator.engine.core.hooks import Feature, Limit
from coordinator.engine.core.tenant import NO_LIMITS, TenantFacts
from coordinator.engine.rules import accounts
from coordinator.engine.rules.claims import Ceiling
from coordinator.store.statements import among
from coordinator.store.tables import Run, Task
from wavelease.api.report import TaskStatus

COMMAND_HARNESS = "command"

# A woken task keeps its turn while its message is out. Without a worker it is not published.
_IN_LINE = and_(MAY_START, or_(Task.status == TaskStatus.WAITING, PUBLISHED))
_IS_ANY_WAITED_FOR = select(exists().where(among(Task.bottleneck, "keys")))


def keys_of(change: Change, task: Task) -> list[str]:
    """All that an attempt of this task counts toward, whether or not it is limited today."""
    return [_key(task, limit) for limit in _limits(change.features, change.tenant, task)]


_OLDER = (
    select(Task.id)
    .join(Run)
    .where(Task.bottleneck == bindparam("key"), _IN_LINE, Task.waiting_since < bindparam("since"))
)
_AHEAD = select(func.count()).select_from(_OLDER.limit(bindparam("room")).subquery())


def for_claim(change: Change, task: Task) -> list[Ceiling]:
    """Room goes first to those that have waited longer for it."""
    return [
        one._replace(room=one.room - _ahead(change, task, one)) if one.room > 0 else one
        for one in _of_task(change.features, change.tenant, task)
    ]


def wake(change: Change) -> None:
    """Queue as many of this scope's waiters as there is room for, counting other scopes' too."""
    limited = (one for one in change.stopped if _may_be_waited_for(change, one.task))
    keys = change.freed.union(*(attempt.ceilings for attempt in limited))
    if not (keys and change.session.scalar(_IS_ANY_WAITED_FOR, {"keys": list(keys)})):
        return
    for key in keys:
        for task in _due(change.features, change.tenant, key):
            if task.run.scope_id == change.scope.id:
                change.move(task, TaskStatus.QUEUED, "there is room for it")


def with_room(features: Sequence[Feature], session: Session, now: datetime) -> set[tuple[str, str]]:
    """The scope and the key of each waiter whose turn has come."""
    waited_for = select(Task.bottleneck).where(Task.bottleneck.is_not(None)).distinct()
    return {
        (task.run.scope_id, key)
        for key in filter(None, session.scalars(waited_for).all())
        for task in _due(features, TenantFacts.look(session, key.partition(" ")[0], now), key)
    }


def _of_task(features: Sequence[Feature], tenant: TenantFacts, task: Task) -> Iterator[Ceiling]:
    limits = {limit.kind: limit for limit in _limits(features, tenant, task)}
    for limit in limits.values():
        if limit.most:
            key = _key(task, limit)
            running = task.run.running if limit.kind == "run" else tenant.running(key)
            yield Ceiling(key, limit.most - running, f"{limit.who} may run {limit.most} at once")
    for account in accounts.of_run(task.run, tenant.month):
        if not account.is_too_low_for(task):
            words = f"running attempts hold what is left of the {account.level}'s budget"
            room = min(ceil(account.free / account.slice), account.free // account.needed_by(task))
            yield Ceiling(_key(task, limits[account.level]), room, words)


def _may_be_waited_for(change: Change, task: Task) -> bool:
    run = task.run
    theirs = (limit.most for feature in change.features for limit in feature.limits(task))
    limited = run.options.max_parallel or run.budget_usd or run.budget_tokens
    return bool(limited) or change.tenant.limits != NO_LIMITS or any(theirs)


def _due(features: Sequence[Feature], tenant: TenantFacts, key: str) -> list[Task]:
    line = select(Task).join(Run).where(Task.bottleneck == key, _IN_LINE)
    line = line.order_by(Task.waiting_since, Task.id)
    if (first := tenant.session.scalar(line.limit(1))) is None:
        return []
    # With no such ceiling any more, a few go on at a time, and each finds out why at its claim.
    room = min((c.room for c in _of_task(features, tenant, first) if c.key == key), default=100)
    front = tenant.session.scalars(line.limit(max(room, 0)))
    return [task for task in front if task.status == TaskStatus.WAITING]


def _ahead(change: Change, task: Task, ceiling: Ceiling) -> int:
    if ceiling.key in change.tenant.without_a_line:
        return 0
    since = task.waiting_since or change.now
    asked = {"key": ceiling.key, "since": since, "room": ceiling.room}
    ahead = change.session.scalar(_AHEAD, asked) or 0
    if not ahead and since == change.now:
        change.tenant.without_a_line.add(ceiling.key)
    return ahead


def _limits(features: Sequence[Feature], tenant: TenantFacts, task: Task) -> list[Limit]:
    limits, run = tenant.limits, task.run
    harness, weight = task.harness or COMMAND_HARNESS, task.spec.weight
    per_repo = limits.per_repo if run.repository else None
    return [
        Limit("run", task.run_key, run.options.max_parallel, "the run"),
        Limit("repository", run.repository, per_repo, "the repository"),
        Limit("harness", harness, limits.harness.get(harness), f"the harness {harness}"),
        Limit("weight", weight, limits.weight.get(weight), f"{weight} work"),
        Limit("tenant", "", limits.running, "the tenant"),
        *(limit for feature in features for limit in feature.limits(task)),
    ]


def _key(task: Task, limit: Limit) -> str:
    return f"{task.tenant} {limit.kind} {limit.name}"
