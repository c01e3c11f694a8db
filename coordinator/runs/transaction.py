"""The frame around every change to a run: lock, change, follow through, commit, then publish.

All runs of a lease scope are changed under that scope's one row lock. So there is no lock order
to get wrong, and a lease and the task that holds it always change together.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import ColumnElement, select

from coordinator.access.principal import Principal
from coordinator.backend import Backend
from coordinator.policy import ceilings
from coordinator.runs import dispatch, endings, jobs, line
from coordinator.runs.change import Change
from coordinator.runs.queries import find_run, no_such_run
from coordinator.store.database import insert_if_absent
from coordinator.store.tables import Attempt, Run, Scope, Task
from wavelease.errors import Code, WaveleaseError


@contextmanager
def changing(
    backend: Backend, actor: str, scope: ColumnElement[bool], missing: str = "It no longer exists."
) -> Iterator[Change]:
    """`scope` picks the scope. Rows must be read inside, once its lock is held."""
    with backend.database.write() as session:
        locked = session.scalar(select(Scope).where(scope).with_for_update(key_share=True))
        if locked is None:
            raise WaveleaseError(Code.NOT_FOUND, missing)
        change = Change(backend, session, locked, actor)
        yield change
        # A run that ends frees its reservation, and a refused lease can end a run.
        while change.ledger.woken or change.ledger.kept_out or change.moved_runs:
            line.advance(change)
            endings.end_finished_runs(change)
        for key in change.freed:
            ceilings.wake(change, key)
        change.write_events()
        messages = [jobs.message(job) for job in change.jobs if job.due_at <= change.now]
        messages += dispatch.fill(session, locked.tenant, change.queues, change.now)
    dispatch.publish(backend, messages, change.failures)


def ensure_scope(backend: Backend, tenant: str, name: str) -> str:
    """The id of the scope with this name."""
    key = scope_id(tenant, name)
    with backend.database.write() as session:
        insert_if_absent(session, Scope, tenant=tenant, id=key, name=name, version=0, nonce="")
    return key


def scope_id(tenant: str, name: str) -> str:
    return hashlib.sha256(f"{tenant}\n{name}".encode()).hexdigest()[:32]


@contextmanager
def changing_run(
    backend: Backend, principal: Principal, run_id: str
) -> Iterator[tuple[Change, Run]]:
    scope = select(Run.scope_id).filter_by(tenant=principal.tenant, run_id=run_id)
    missing = no_such_run(run_id)
    with changing(backend, principal.actor, Scope.id == scope.scalar_subquery(), missing) as change:
        yield change, find_run(change.session, principal, run_id)


@contextmanager
def changing_task(
    backend: Backend, actor: str, tenant: str, task_id: str
) -> Iterator[tuple[Change, Task]]:
    scope = select(Run.scope_id).join(Task).where(Task.tenant == tenant, Task.id == task_id)
    missing = f"There is no task {task_id!r}."
    with changing(backend, actor, Scope.id == scope.scalar_subquery(), missing) as change:
        yield change, change.session.get_one(Task, task_id)


@contextmanager
def changing_attempt(
    backend: Backend, actor: str, tenant: str, attempt_id: str
) -> Iterator[tuple[Change, Attempt]]:
    scope = select(Run.scope_id).join(Task).join(Attempt)
    scope = scope.where(Attempt.tenant == tenant, Attempt.id == attempt_id)
    missing = f"There is no attempt {attempt_id!r}."
    with changing(backend, actor, Scope.id == scope.scalar_subquery(), missing) as change:
        # A heartbeat locks only this row, not the scope.
        yield change, change.session.get_one(Attempt, attempt_id, with_for_update=True)
