"""The coordinator's side of a landing: what the lander is told, and what its result changes."""

from dataclasses import dataclass

from sqlalchemy import select

from coordinator.engine.attempts import shared_files
from coordinator.engine.core import jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.jobs import POLICY_WORKER
from coordinator.engine.leases.write_scope import WriteScope
from coordinator.engine.lifecycle import endings
from coordinator.engine.lifecycle.transaction import changing_attempt
from coordinator.store.tables import Attempt, Lease, Patch
from wavelease.api.report import Outcome
from wavelease.api.wire import Source, Trouble
from wavelease.base.text import headline, storable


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


@dataclass(frozen=True)
class Ending:
    """How a landing ended. The attempt's `landed` ref says the same."""

    outcome: Outcome
    commit: str | None = None
    patch: str = ""
    error: str | None = None
    conflicts: tuple[str, ...] = ()
    """Files that others have changed meanwhile."""
    finished: bool = False
    """The work can land later, with nothing more from its agent."""
    trouble: Trouble | None = None
    contains: tuple[str, ...] = ()
    """Those of the commits that the run had landed before that `commit` builds on."""
    is_head: bool = False
    """The branch has just been seen at `commit`."""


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
            message=_commit_message(attempt),
            cancelling=run.cancelling,
            run_id=run.run_id,
            alias=task.alias,
            trace=run.trace,
        )


def record(backend: Backend, job: jobs.Taken, ending: Ending) -> None:
    with changing_attempt(backend, POLICY_WORKER, job.tenant, job.subject) as (change, attempt):
        if not jobs.done(change.session, job) or attempt.outcome is not None:
            return
        task, run = attempt.task, attempt.task.run
        if ending.commit:
            task.commit = run.head = ending.commit
            run.tips = [*(tip for tip in run.tips if tip not in ending.contains), ending.commit]
            if ending.is_head and len(run.tips) == 1:
                change.seen_whole.add(run.key)
            change.session.add(Patch(tenant=task.tenant, task_id=task.id, text=ending.patch))
            for feature in change.features:
                feature.landed(change, attempt, ending.commit)
        if ending.conflicts:
            shared_files.take_turns(attempt, list(ending.conflicts))
        attempt.finished = ending.finished
        if ending.outcome == Outcome.FAILED and attempt.message_id:
            change.failures.append((attempt.message_id, ending.error or ""))
        endings.end_attempt(change, attempt, ending.outcome, ending.error, trouble=ending.trouble)


def explain_delay(backend: Backend, job: jobs.Taken, reason: str) -> None:
    with changing_attempt(backend, POLICY_WORKER, job.tenant, job.subject) as (change, attempt):
        task, note = attempt.task, storable(reason)
        if attempt.outcome is None and task.note != note:
            task.note = note
            change.record(task.run, "task.waiting", f"waits to land: {note}", task)


def _commit_message(attempt: Attempt) -> str:
    task, spec = attempt.task, attempt.task.spec
    what = spec.description.strip() or (spec.run or spec.agent).strip()
    subject = f"{task.alias}: {headline(what, 72)}"
    body = "" if subject.endswith(what) else f"{what}\n\n"
    return (
        f"{subject}\n\n{body}"
        f"Wavelease-Run: {task.run.run_id}\n"
        f"Wavelease-Task: {task.alias}\n"
        f"Wavelease-Attempt: {attempt.id}\n"
    )
