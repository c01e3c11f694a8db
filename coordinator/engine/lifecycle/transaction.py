"""The frame around every change to a run: lock, change, follow through, commit, then publish.

All runs of a lease scope are changed under that scope's one row lock. So there is no lock order
to get wrong, and a lease and the task that holds it always change together.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from sqlalchemy import ColumnElement, Select, Text, bindparam, func, select
from sqlalchemy.orm import aliased
from sqlalchemy.orm.attributes import set_committed_value

from coordinator.access.loaders import find_run, no_such, no_such_decision, no_such_run
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core import dispatch, jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.lifecycle import endings, line
from coordinator.engine.limits import ceilings, locks
from coordinator.store.database import insert_if_absent
from coordinator.store.statements import NOW, among
from coordinator.store.tables import Attempt, Decision, Lease, Run, Scope, Task, Tenant
from wavelease.errors import Code, WaveleaseError


def _locking(scope: ColumnElement[bool]) -> Select[Any, Any, Any]:
    """The clock is outside the subquery, so that it is read after any wait for the lock."""
    locked = aliased(Scope, select(Scope).where(scope).with_for_update(key_share=True).subquery())
    return select(locked, NOW, Tenant.limits).join(Tenant, Tenant.name == locked.tenant)


_ID = bindparam("id", type_=Text)
_ATTEMPTS_TASK = select(Attempt.task_id).filter_by(id=_ID).scalar_subquery()
# Under row-level security, PostgreSQL uses no index for a comparison with a bare `coalesce`.
_ITS_TASK = select(func.coalesce(_ATTEMPTS_TASK, _ID)).scalar_subquery()
_ITS_SCOPE = (
    select(Run.scope_id).join(Task).where(Task.id == _ITS_TASK, Task.tenant == bindparam("tenant"))
)
_LOCK_AROUND = _locking(Scope.id == _ITS_SCOPE.scalar_subquery())
_TASKS = (
    select(Task, Run, Lease)
    .join_from(Task, Run)
    .outerjoin(Lease, Lease.owner == Task.id)
    .where(among(Task.id, "ids"))
)
# A heartbeat locks only this row, not the scope.
_ATTEMPTS = (
    select(Task, Run, Lease, Attempt)
    .join_from(Attempt, Task)
    .join(Run)
    .outerjoin(Lease, Lease.owner == Task.id)
    .where(among(Attempt.id, "ids"))
    .order_by(Attempt.id)
    .with_for_update(of=Attempt)
)


def changing(
    backend: Backend, actor: str, scope: ColumnElement[bool], missing: str = "It no longer exists."
) -> AbstractContextManager[Change]:
    """`scope` picks the scope. Rows must be read inside, once its lock is held."""
    return _changing(backend, actor, _locking(scope), {}, missing)


def changing_around(
    backend: Backend, actor: str, tenant: str, id_: str, missing: str
) -> AbstractContextManager[Change]:
    """In the scope of the task or attempt with this id."""
    return _changing(backend, actor, _LOCK_AROUND, {"tenant": tenant, "id": id_}, missing)


@contextmanager
def _changing(
    backend: Backend,
    actor: str,
    lock: Select[Any, Any, Any],
    parameters: Mapping[str, str],
    missing: str,
) -> Iterator[Change]:
    with backend.database.write() as session:
        if (locked := session.execute(lock, parameters).first()) is None:
            raise WaveleaseError(Code.NOT_FOUND, missing)
        scope, now, its_limits = locked
        change = Change(backend, session, scope, its_limits, now, actor)
        yield change
        # A run that ends frees its reservation, and a refused lease can end a run.
        while change.ledger.woken or change.ledger.kept_out or change.moved_runs:
            line.advance(change)
            endings.end_finished_runs(change)
        ceilings.wake(change)
        for name in change.unlocked:
            locks.wake(change, name)
        messages = [jobs.message(job) for job in change.jobs if job.due_at <= change.now]
        change.save()
        messages += dispatch.fill(session, scope.tenant, change.queues, change.now)
    dispatch.publish(backend, messages, change.failures)


def read(
    change: Change, task_ids: Sequence[str], attempt_ids: Sequence[str]
) -> tuple[dict[str, Task], dict[str, Attempt]]:
    """With their runs and leases. Raises unless each is in the change's scope."""
    tasks, attempts = dict[str, Task](), dict[str, Attempt]()

    def keep(task: Task, run: Run, lease: Lease | None, attempt: Attempt | None = None) -> None:
        if run.scope_id == change.scope.id:
            set_committed_value(task, "run", run)
            tasks[task.id], change.ledger.known[task.id] = task, lease
            if attempt:
                set_committed_value(attempt, "task", task)
                attempts[attempt.id] = attempt

    for query, wanted in ((_ATTEMPTS, attempt_ids), (_TASKS, task_ids)):
        for row in change.session.execute(query, {"ids": wanted}) if wanted else ():
            keep(*row)
    for kind, ids, known in (("task", task_ids, tasks), ("attempt", attempt_ids, attempts)):
        if lacking := set(ids) - known.keys():
            raise WaveleaseError(Code.NOT_FOUND, no_such(kind, min(lacking)))
    return tasks, attempts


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


def changing_for_job(backend: Backend, job: jobs.Taken) -> AbstractContextManager[Change]:
    """For the policy worker, in the scope of the run that is the job's subject."""
    scope = select(Run.scope_id).filter_by(key=job.subject).scalar_subquery()
    return changing(backend, jobs.POLICY_WORKER, Scope.id == scope)


@contextmanager
def changing_task(
    backend: Backend, actor: str, tenant: str, task_id: str
) -> Iterator[tuple[Change, Task]]:
    with changing_around(backend, actor, tenant, task_id, no_such("task", task_id)) as change:
        yield change, read(change, [task_id], [])[0][task_id]


@contextmanager
def changing_attempt(
    backend: Backend, actor: str, tenant: str, id_: str
) -> Iterator[tuple[Change, Attempt]]:
    with changing_around(backend, actor, tenant, id_, no_such("attempt", id_)) as change:
        yield change, read(change, [], [id_])[1][id_]


@contextmanager
def changing_decision(
    backend: Backend, actor: str, tenant: str, id_: str
) -> Iterator[tuple[Change, Decision]]:
    scope = select(Decision.scope_id).filter_by(tenant=tenant, id=id_).scalar_subquery()
    with changing(backend, actor, Scope.id == scope, no_such_decision(id_)) as change:
        yield change, change.session.get_one(Decision, id_)


@contextmanager
def changing_own_attempt(backend: Backend, agent: Principal) -> Iterator[tuple[Change, Attempt]]:
    agent.require(Capability.OWN_ATTEMPT)
    with changing_attempt(backend, agent.actor, agent.tenant, agent.name) as (change, attempt):
        if attempt.deadline is None:
            raise WaveleaseError(Code.UNAUTHENTICATED, "This token's attempt is over.")
        yield change, attempt
