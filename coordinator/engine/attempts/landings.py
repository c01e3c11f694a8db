"""The coordinator's side of a landing: what the lander is told, and what its result changes."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import joinedload

from coordinator.access.loaders import no_such
from coordinator.engine.core import jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.jobs import POLICY_WORKER
from coordinator.engine.lifecycle import endings, progress
from coordinator.engine.lifecycle.transaction import changing_around, read
from coordinator.engine.rules import landings
from coordinator.engine.rules.landings import Ending
from coordinator.engine.rules.write_scope import WriteScope
from coordinator.store.tables import Attempt, Job, Lease, Patch, Run, Task, Wait
from wavelease.api.report import RunStatus
from wavelease.api.wire import Source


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
    author: str | None
    cancelling: bool
    given_up: bool
    """Its attempt has ended without it. All that is left to do is to put up its fence."""
    run_id: str
    alias: str
    trace: str | None


def describe(backend: Backend, taken: Sequence[jobs.Taken]) -> list[Landing]:
    """Leaves out those that have been recorded already."""
    query = select(Attempt, Lease.paths).outerjoin(Lease, Lease.owner == Attempt.task_id)
    query = query.join(Job, Job.subject == Attempt.id).where(Job.id.in_(job.id for job in taken))
    with backend.database.read() as session:
        rows = session.execute(query.options(joinedload(Attempt.task)))
        found = {attempt.id: _landing(attempt, leased or []) for attempt, leased in rows}
    return [found[job.subject] for job in taken if job.subject in found]


def is_given_up(backend: Backend, landing: Landing) -> bool:
    """Its run may have been cancelled, and its lease freed, since it was described."""
    with backend.database.read() as session:
        return session.scalar(select(Attempt.outcome).filter_by(id=landing.attempt_id)) is not None


def is_cancelled(backend: Backend, landing: Landing) -> bool:
    query = select(Run.cancelling | (Run.status == RunStatus.CANCELLED)).join(Task).join(Attempt)
    with backend.database.read() as session:
        return bool(session.scalar(query.where(Attempt.id == landing.attempt_id)))


def record(backend: Backend, ended: Sequence[tuple[jobs.Taken, Ending]]) -> None:
    """Of one run, in the order in which they landed."""
    first = ended[0][0]
    missing = no_such("attempt", first.subject)
    with changing_around(backend, POLICY_WORKER, first.tenant, first.subject, missing) as change:
        _, attempts = read(change, [], [job.subject for job, _ in ended])
        ours = [
            (attempts[job.subject], how) for job, how in ended if jobs.done(change.session, job)
        ]
        progress.read_dependents(change, [attempt.task for attempt, _ in ours])
        for attempt, ending in ours:
            _record(change, attempt, ending)


def _record(change: Change, attempt: Attempt, ending: Ending) -> None:
    task, end = attempt.task, landings.record(change, attempt, ending)
    is_late = end is None and landings.record_late(change, attempt, ending)
    if ending.commit and (end or is_late):
        change.session.add(Patch(tenant=task.tenant, task_id=task.id, text=ending.patch))
        for feature in change.features:
            feature.landed(change, attempt, ending.commit)
    for feature in change.features:
        feature.landing_ended(change, attempt)
    if end:
        endings.end_attempt(change, attempt, end)
    elif is_late:
        progress.complete(change, task)
    elif task.wait == Wait.REMOTE:
        progress.make_ready(change, task, "its earlier landing did not happen")


def _landing(attempt: Attempt, leased: list[str]) -> Landing:
    task, run = attempt.task, attempt.task.run
    assert run.source is not None
    assert attempt.commit is not None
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
        author=run.options.commit.author,
        cancelling=run.cancelling,
        given_up=attempt.outcome is not None,
        run_id=run.run_id,
        alias=task.alias,
        trace=run.trace,
    )
