"""Lets the requests that workers make in one scope share a transaction.

All that the usual claim or finish needs is read first, for all of them, so that their changes are
written together too. One that needs more simply asks, and so sees what those before it have done.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from coordinator import tenancy
from coordinator.access import clearance, tokens
from coordinator.access.loaders import no_such
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.lifecycle import line, progress
from coordinator.engine.lifecycle.transaction import changing_around, read
from coordinator.store.columns import scope_mark
from coordinator.store.tables import Attempt, Task
from wavelease.api.report import TokenKind

R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class _Request:
    principal: Principal
    kind: str
    subject: str
    take: Callable[[Change, Any], Any]
    may_complete: bool = False
    needs_redis: bool = True


async def on_task(
    backend: Backend, principal: Principal, task_id: str, take: Callable[[Change, Task], R]
) -> R:
    result: R = await _submit(backend, _Request(principal, "task", task_id, take))
    return result


async def on_attempt(
    backend: Backend,
    principal: Principal,
    attempt_id: str,
    take: Callable[[Change, Attempt], R],
    may_complete: bool = False,
    needs_redis: bool = True,
) -> R:
    request = _Request(principal, "attempt", attempt_id, take, may_complete, needs_redis)
    result: R = await _submit(backend, request)
    return result


async def _submit(backend: Backend, request: _Request) -> Any:
    request.principal.require(Capability.WORK)
    # Trouble with Redis fails a whole batch, and holds its attempts' rows from their heartbeats.
    key = request.principal.tenant, scope_mark(request.subject), request.needs_redis
    return await backend.changes.do(key, partial(_take_all, backend), request)


def _take_all(backend: Backend, requests: Sequence[_Request]) -> list[Any]:
    first, results = requests[0], {}
    claims = [request for request in requests if request.kind == "task"]
    others = [request for request in requests if request.kind == "attempt"]
    who, missing = first.principal, no_such(first.kind, first.subject)
    around = changing_around(backend, who.actor, who.tenant, first.subject, missing)
    with tenancy.confined_to(who.tenant), around as change:
        tokens.confirm(change.session, (request.principal for request in requests))
        if change.tenant.limits.monthly_usd:
            change.tenant.lock()  # First, so that no attempt's row is held while this waits.
        tasks, attempts = read(change, [s.subject for s in claims], [s.subject for s in others])
        claimed = [tasks[request.subject] for request in claims]
        for feature in change.features:
            feature.claims_arrived(change.session, claimed)
        if ending := [attempts[request.subject].task for request in others if request.may_complete]:
            progress.read_dependents(change, ending)
        # Claims come first, as a finish changes the results that were read for them.
        for request in claims + others:
            change.actor = request.principal.actor
            subject = (tasks if request.kind == "task" else attempts)[request.subject]
            task = subject.task if isinstance(subject, Attempt) else subject
            if request.principal.kind != TokenKind.WORKER or request.kind == "task":
                clearance.require(change.session, request.principal, task.run)
            results[request] = request.take(change, subject)
            line.advance(change)
    return [results[request] for request in requests]
