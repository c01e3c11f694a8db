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
from coordinator.access.principal import Capability, Principal
from coordinator.backend import Backend
from coordinator.runs import line, predecessors, progress
from coordinator.runs.change import Change
from coordinator.runs.transaction import changing_around, no_such, read
from coordinator.store.columns import scope_mark
from coordinator.store.tables import Attempt, Task
from wavelease.report import TokenKind

R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class _Step:
    principal: Principal
    kind: str
    subject: str
    take: Callable[[Change, Any], Any]
    may_complete: bool = False
    needs_redis: bool = True


async def on_task(
    backend: Backend, principal: Principal, task_id: str, take: Callable[[Change, Task], R]
) -> R:
    result: R = await _submit(backend, _Step(principal, "task", task_id, take))
    return result


async def on_attempt(
    backend: Backend,
    principal: Principal,
    attempt_id: str,
    take: Callable[[Change, Attempt], R],
    may_complete: bool = False,
    needs_redis: bool = True,
) -> R:
    step = _Step(principal, "attempt", attempt_id, take, may_complete, needs_redis)
    result: R = await _submit(backend, step)
    return result


async def _submit(backend: Backend, step: _Step) -> Any:
    step.principal.require(Capability.WORK)
    # Trouble with Redis fails a whole batch, and holds its attempts' rows from their heartbeats.
    key = step.principal.tenant, scope_mark(step.subject), step.needs_redis
    return await backend.changes.do(key, partial(_take_all, backend), step)


def _take_all(backend: Backend, steps: Sequence[_Step]) -> list[Any]:
    first, results = steps[0], {}
    claims = [step for step in steps if step.kind == "task"]
    others = [step for step in steps if step.kind == "attempt"]
    who, missing = first.principal, no_such(first.kind, first.subject)
    around = changing_around(backend, who.actor, who.tenant, first.subject, missing)
    with tenancy.confined_to(who.tenant), around as change:
        tokens.confirm(change.session, (step.principal for step in steps))
        tasks, attempts = read(change, [s.subject for s in claims], [s.subject for s in others])
        predecessors.read_ahead(change.session, [tasks[step.subject] for step in claims])
        if ending := [attempts[step.subject].task for step in others if step.may_complete]:
            progress.read_dependents(change, ending)
        # Claims come first, as a finish changes the results that were read for them.
        for step in claims + others:
            change.actor = step.principal.actor
            subject = (tasks if step.kind == "task" else attempts)[step.subject]
            task = subject.task if isinstance(subject, Attempt) else subject
            if step.principal.kind != TokenKind.WORKER or step.kind == "task":
                clearance.require(change.session, step.principal, task.run)
            results[step] = step.take(change, subject)
            line.advance(change)
    return [results[step] for step in steps]
