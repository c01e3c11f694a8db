"""Has the policy worker read a run's change from git, and keeps that for the board."""

from dataclasses import dataclass, field
from datetime import timedelta

from sqlalchemy import delete, insert, select, union
from sqlalchemy.orm import Session

from coordinator.access.loaders import reading_run
from coordinator.access.principal import Principal
from coordinator.engine.core import jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.lifecycle.transaction import changing_run
from coordinator.store.columns import new_id
from coordinator.store.database import clock
from coordinator.store.tables import (
    Attempt,
    Commit,
    Decision,
    Delivery,
    DeliveryStep,
    Diff,
    DiffFile,
    Job,
    JobKind,
    LineComment,
    Run,
    Task,
)
from coordinator.store.tables.deliveries import ABSORBED
from wavelease.api.delivery import Action
from wavelease.base.text import cut, headline, storable
from wavelease.errors import Code, WaveleaseError

BASE, PARENT = "base", "parent"
_LOOK_AGAIN_AFTER = timedelta(seconds=10)
_KEPT_FOR_A_RUN = 50
_SHOW_ONE = ("merge", "deploy")
"""The kinds of approval that show a commit. In any other, its asker wrote the context."""


@dataclass(frozen=True)
class Wanted:
    commit: str
    since: str
    before: str | None
    """What it was compared with last time."""
    onto: str | None
    """The branch that it is bound for, if that is not the plan's base."""
    merged_onto: str | None
    """Where the target stood before it took the run."""


@dataclass
class File:
    """`DiffFile` says what its fields mean."""

    path: str
    how: str
    content: str
    added: int
    removed: int
    commits: list[str] = field(default_factory=list)
    hunks: str = ""
    is_cut: bool = False


@dataclass(frozen=True)
class Found:
    before: str
    tip: str | None
    commits: list[Commit]
    files: list[File] | None
    """None if they are as they were."""


def latest_commit(session: Session, run: Run) -> str | None:
    """That which an approval would be for."""
    delivery = session.get(Delivery, run.key) if run.options.has_delivery else None
    if not (delivery and delivery.commits and delivery.moved_at):
        return run.head
    landed = select(Attempt.id).join(Task).where(Task.run_key == run.key, Task.commit == run.head)
    is_unseen = session.scalar(landed.where(Attempt.ended_at > delivery.moved_at).limit(1))
    return run.head if is_unseen and run.head not in delivery.commits else delivery.commits[0]


def ask_for(
    backend: Backend, principal: Principal, run_id: str, commit: str, since: str, afresh: bool
) -> str:
    """Returns its id. `afresh` has git asked again, as the base or the branch may have moved."""
    with reading_run(backend, principal, run_id, content=True) as (session, run):
        query = select(Diff).filter_by(run_key=run.key, commit=commit, since=since)
        if known := session.scalar(query):
            is_old = known.asked_at < clock(session) - _LOOK_AGAIN_AFTER
            if not (afresh and is_old and (known.trouble or since != PARENT)):
                return known.id
        for named in () if known else {commit, since} - {BASE, PARENT}:
            _require_its_own(session, run, named)
    with changing_run(backend, principal, run_id) as (change, run):
        if (diff := change.session.scalar(query)) is None:
            its = select(Diff.id).filter_by(run_key=run.key).order_by(Diff.asked_at.desc())
            change.session.execute(delete(Diff).where(Diff.id.in_(its.offset(_KEPT_FOR_A_RUN))))
            diff = Diff(tenant=run.tenant, id=new_id("diff"), run_key=run.key)
            diff.commit, diff.since = commit, since
        diff.asked_at, diff.trouble = change.now, None
        change.session.add(diff)
        if not change.session.scalar(select(Job.id).filter_by(subject=diff.id).limit(1)):
            change.add_job(JobKind.READ_DIFF, diff.id, run)
        return diff.id


def describe(backend: Backend, job: jobs.Taken) -> Wanted:
    with backend.database.read() as session:
        if (diff := session.get(Diff, job.subject)) is None:
            raise WaveleaseError(Code.NOT_FOUND, "The diff has been removed.")
        delivery, onto = session.get(Delivery, diff.run_key), None
        if delivery and delivery.parent:
            below = session.get(Delivery, delivery.parent.key)
            is_absorbed = below and below.stage in ABSORBED
            source = delivery.parent.source
            onto = source.branch if source and not is_absorbed else delivery.target
        merge = select(DeliveryStep.before).filter_by(run_key=diff.run_key, action=Action.MERGE)
        merged_onto = session.scalar(merge.filter_by(outcome="done").limit(1))
        return Wanted(diff.commit, diff.since, diff.before, onto, merged_onto)


def record(backend: Backend, job: jobs.Taken, found: Found | str) -> None:
    """Or why it could not be read."""
    with backend.database.write() as session:
        diff = session.get(Diff, job.subject, with_for_update=True)
        if not (jobs.done(session, job) and diff):
            return
        if isinstance(found, str):
            diff.trouble = cut(storable(found), 1_000)
            return
        diff.before, diff.tip, diff.trouble = found.before, found.tip, None
        if found.files is None:
            return
        landed = select(Task.commit, Task.alias).filter_by(run_key=diff.run_key)
        aliases = dict(session.execute(landed.where(Task.commit.is_not(None))).all())
        diff.commits = [c.model_copy(update={"task": aliases.get(c.id)}) for c in found.commits]
        session.execute(delete(DiffFile).filter_by(diff_id=diff.id))
        place = {"tenant": diff.tenant, "diff_id": diff.id}
        if rows := [vars(one) | place | {"position": n} for n, one in enumerate(found.files)]:
            session.execute(insert(DiffFile), rows)


def _require_its_own(session: Session, run: Run, commit: str) -> None:
    """Any other commit of the repository may be a classified run's."""
    mentions = union(
        select(Task.id).filter_by(run_key=run.key, commit=commit),
        select(Attempt.id).join(Task).where(Task.run_key == run.key, Attempt.commit == commit),
        select(Diff.id)
        .filter_by(run_key=run.key)
        .where((Diff.tip == commit) | (Diff.commit == commit)),
        select(LineComment.actor).filter_by(run_key=run.key, commit=commit),
    )
    delivery = session.get(Delivery, run.key)
    shown = select(Decision.context).filter_by(run_key=run.key).where(Decision.kind.in_(_SHOW_ONE))
    if not (
        commit in (run.head, *((*delivery.commits, delivery.merged_commit) if delivery else ()))
        or session.scalar(mentions.limit(1))
        or any(context.get("commit") == commit for context in session.scalars(shown))
    ):
        message = f"{headline(commit)} is no commit of run {run.run_id}."
        raise WaveleaseError(Code.NOT_FOUND, message)
