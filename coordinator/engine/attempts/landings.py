"""The coordinator's side of a landing: what the lander is told, and what its result changes."""

from dataclasses import dataclass

from sqlalchemy import select

from coordinator.engine.core import jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.jobs import POLICY_WORKER
from coordinator.engine.lifecycle import endings
from coordinator.engine.lifecycle.transaction import changing_attempt
from coordinator.engine.rules import landings
from coordinator.engine.rules.landings import Ending
from coordinator.engine.rules.write_scope import WriteScope
from coordinator.store.tables import Attempt, Lease, Patch
from wavelease.api.wire import Source
from wavelease.base.text import storable


@dataclass(frozen=True)
class Landing:
    attempt_id: str
    source: Source
    commit: str
    merging: str | None
    """The commit whose conflicts with the branch this work resolves."""
    landed: list[str]
    """Commits that the branch must hold."""
    is_command: bool
    has_verify: bool
    scope: WriteScope
    message: str
    cancelling: bool
    run_id: str
    alias: str
    trace: str | None


def describe(backend: Backend, job: jobs.Taken) -> Landing | None:
    """None if the landing has been recorded already."""
    with backend.database.read() as session:
        attempt = session.get(Attempt, job.subject)
        if attempt is None or attempt.outcome is not None:
            return None
        task, run = attempt.task, attempt.task.run
        assert run.source is not None
        assert attempt.commit is not None
        leased = session.scalar(select(Lease.paths).filter_by(owner=task.id)) or []
        return Landing(
            attempt_id=attempt.id,
            source=run.source,
            commit=attempt.commit,
            merging=task.given.merging if task.given else None,
            landed=run.tips,
            is_command=bool(task.spec.run),
            has_verify=bool(task.spec.verify),
            scope=WriteScope(leased, run.options.shared, run.options.protected),
            message=landings.commit_message(attempt),
            cancelling=run.cancelling,
            run_id=run.run_id,
            alias=task.alias,
            trace=run.trace,
        )


def record(backend: Backend, job: jobs.Taken, ending: Ending) -> None:
    with changing_attempt(backend, POLICY_WORKER, job.tenant, job.subject) as (change, attempt):
        if jobs.done(change.session, job) and (end := landings.record(change, attempt, ending)):
            if ending.commit:
                patch = Patch(tenant=attempt.tenant, task_id=attempt.task_id, text=ending.patch)
                change.session.add(patch)
                for feature in change.features:
                    feature.landed(change, attempt, ending.commit)
            endings.end_attempt(change, attempt, end)


def explain_delay(backend: Backend, job: jobs.Taken, reason: str) -> None:
    with changing_attempt(backend, POLICY_WORKER, job.tenant, job.subject) as (change, attempt):
        task, note = attempt.task, storable(reason)
        if attempt.outcome is None and task.note != note:
            task.note = note
            change.record(task.run, "task.waiting", f"waits to land: {note}", task)
