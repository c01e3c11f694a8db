"""Keeps a run's record and its branch in step: the coordinator's side of the jobs on a branch.

`check` finds out whether the branch still holds what the run has landed, and asks if it does not.
`settle` carries out the answer. `match` takes over what has landed since a restored backup.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from sqlalchemy import select

from coordinator.engine.core import decisions, jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Feature
from coordinator.engine.core.kinds import STOP, Kind, options
from coordinator.engine.core.queries import live_attempt, tasks_of
from coordinator.engine.lifecycle import endings, progress, steering
from coordinator.engine.lifecycle.transaction import changing_for_job
from coordinator.engine.rules import graph
from coordinator.engine.rules.endings import End
from coordinator.engine.rules.states import LIVE, OPEN_RUN
from coordinator.store.columns import id_prefix, new_id_in
from coordinator.store.tables import Attempt, Decision, JobKind, Patch, Run, Task, Wait
from wavelease.api.decisions import Answer, ClassRules, DecisionClass, DecisionRequest, Severity
from wavelease.api.report import Outcome, RunStatus, TaskStatus
from wavelease.api.wire import Source
from wavelease.base.text import listed, storable


@dataclass(frozen=True)
class Record:
    """What the database says of a run's branch."""

    run_key: str
    run_id: str
    attempt_prefix: str
    """How the id of each of its attempts begins."""
    source: Source | None
    tips: list[str]
    landed: dict[str, str]
    """By alias, each task's commit."""
    land_again: str | None
    """The id of the decision that asks for it."""


@dataclass(frozen=True)
class Found:
    head: str | None = None
    holds_all: bool = True
    lacking: list[str] = field(default_factory=list)
    """Aliases."""
    landed: dict[str, str] = field(default_factory=dict)
    """By alias, the commit on the branch that names that task. The oldest is first."""
    patches: dict[str, str] = field(default_factory=dict)
    """By alias, for those that the record does not have."""
    tips: list[str] = field(default_factory=list)
    """Of those tasks' commits."""
    trouble: str | None = None
    """Why the work could not be landed again."""


def describe(backend: Backend, job: jobs.Taken) -> Record | None:
    """None if the run has ended."""
    with backend.database.read() as session:
        run = session.get(Run, job.subject)
        if run is None or run.status not in OPEN_RUN:
            return None
        landed = select(Task.alias, Task.commit).filter_by(run_key=run.key).order_by(Task.position)
        rows = session.execute(landed.where(Task.commit.is_not(None)))
        commits = {alias: commit for alias, commit in rows if commit}
        prefix = id_prefix(run.scope_id, "att")
        return Record(run.key, run.run_id, prefix, run.source, run.tips, commits, job.payload)


def check(backend: Backend, job: jobs.Taken, record: Record, found: Found) -> None:
    with _changing(backend, job) as (change, run):
        if run is None:
            return
        if run.tips != record.tips:
            change.check_branch(run)
        elif found.holds_all:
            for decision in _questions(change, run):
                decisions.retire(change, decision, "the branch holds the work again")
            _is_in_step(change, run)
        elif not (_questions(change, run) or steering.unsettled(change, run)):
            _ask(change, run, found)


def settle(backend: Backend, job: jobs.Taken, record: Record, found: Found) -> None:
    with _changing(backend, job) as (change, run):
        if run is None:
            return
        if found.trouble:
            _ask(change, run, found)
            return
        for task in tasks_of(change.session, run, [TaskStatus.DONE]):
            task.commit = task.commit and found.landed.get(task.alias, task.commit)
        since = [tip for tip in run.tips if tip not in record.tips]
        run.tips = [*filter(None, [found.head]), *since]
        if not since:
            run.head = next(reversed(found.landed.values()), None)
        how = "has its work again" if record.land_again else "is accepted as it is"
        change.record(run, "run.branch", f"its branch {how}")
        _is_in_step(change, run)


def match(backend: Backend, job: jobs.Taken, record: Record, found: Found) -> None:
    with _changing(backend, job) as (change, run):
        if run is None:
            return
        change.step_all_aside(run)
        undone = select(Task).where(Task.run_key == run.key, Task.status != TaskStatus.DONE)
        tasks = {task.alias: task for task in change.session.scalars(undone)}
        adopted = [alias for alias in found.landed if alias in tasks]
        for alias in adopted:
            _adopt(change, tasks[alias], found.landed[alias], found.patches.get(alias, ""))
        if adopted:
            run.head, run.tips = found.landed[adopted[-1]], [*run.tips, *found.tips]
        since = f"{listed(adopted)} landed since, and will not run again" if adopted else None
        gone = "its branch is gone" if record.source and run.head and not found.head else None
        question = (
            f"Run {run.run_id} was open in a backup that has been restored: "
            f"{since or gone or 'nothing has landed since'}. Whatever else it did or spent since "
            "is forgotten, and may be done again. Go on, or stop?"
        )
        request = DecisionRequest(question=question)
        decisions.add(change, RESTORED, request, run, pauses=True)


def explain_delay(backend: Backend, job: jobs.Taken, reason: str) -> None:
    if job.tries == 1:
        with changing_for_job(backend, job) as change:
            message = f"waits to look at its branch: {storable(reason)}"
            change.record(change.session.get_one(Run, job.subject), "run.waiting", message)


def _adopt(change: Change, task: Task, commit: str, patch: str) -> None:
    for decision in decisions.pending_on(change, task):
        decisions.retire(change, decision, "its task has landed")
    task.commit = commit
    change.session.add(Patch(tenant=task.tenant, task_id=task.id, text=patch))
    if task.status in LIVE:
        endings.end_attempt(change, live_attempt(change.session, task), End(Outcome.SUCCEEDED))
    else:
        task.attempts += 1
        forgotten = Attempt(tenant=task.tenant, id=new_id_in(change.scope.id, "att"), task=task)
        forgotten.number, forgotten.outcome = task.attempts, Outcome.SUCCEEDED
        forgotten.worker, forgotten.token_hash = "before the restore", secrets.token_hex()
        forgotten.started_at = forgotten.ended_at = change.now
        change.session.add(forgotten)
        graph.block(change, task, Wait.HELD, "has landed since the backup")
        progress.complete(change, task)


def _is_in_step(change: Change, run: Run) -> None:
    change.seen_whole.add(run.key)
    change.moved_runs[run] = change.actor
    change.run_changed(run)


def _questions(change: Change, run: Run) -> list[Decision]:
    return [one for one in decisions.pending(change, run) if one.class_ == DecisionClass.BRANCH]


def _ask(change: Change, run: Run, found: Found) -> None:
    assert run.source is not None
    what = f"the work of {listed(found.lacking)}" if found.lacking else "all that it held"
    how = "no longer holds" if found.head else "has been deleted, with"
    trouble = f" It could not be landed again: {storable(found.trouble)}." if found.trouble else ""
    question = (
        f"The branch {run.source.branch} of run {run.run_id} {how} {what}.{trouble} "
        "Land it again, accept the branch as it is, or stop?"
    )
    request = DecisionRequest(question=question, context={"head": found.head})
    decisions.add(change, LACKS_WORK, request, run, pauses=True)


@contextmanager
def _changing(backend: Backend, job: jobs.Taken) -> Iterator[tuple[Change, Run | None]]:
    """There is no run if the job has been done, or the run is over."""
    with changing_for_job(backend, job) as change:
        run = change.session.get_one(Run, job.subject)
        is_wanted = jobs.done(change.session, job) and run.status in OPEN_RUN and not run.cancelling
        yield change, run if is_wanted else None
        steering.update_pause(change, run)


def _settle_later(change: Change, decision: Decision, answer: Answer) -> None:
    assert decision.run is not None
    if answer.option == "stop":
        steering.stop_as_answered(change, decision)
    else:
        again = decision.id if answer.option == "land_again" else None
        change.add_job(JobKind.SETTLE_BRANCH, decision.run.key, decision.run, payload=again)


def _go_on(change: Change, decision: Decision, answer: Answer) -> None:
    assert decision.run is not None
    if answer.option == "stop":
        steering.stop_as_answered(change, decision)
    else:
        change.moved_runs[decision.run] = change.actor


_SETTLINGS = options(
    land_again="Land the work again", accept="Accept the branch as it is", stop=STOP
)
LACKS_WORK = Kind(
    "branch",
    DecisionClass.BRANCH,
    ClassRules(severity=Severity.HIGH, options=_SETTLINGS),
    _settle_later,
    needs_an_answer=True,
)
RESTORED = Kind(
    "restored",
    DecisionClass.RESTORED,
    ClassRules(severity=Severity.HIGH, options=options(go_on="Go on with the run", stop=STOP)),
    _go_on,
    needs_an_answer=True,
)


class Branches(Feature):
    kinds = (LACKS_WORK, RESTORED)

    def run_ending(self, change: Change, run: Run, status: RunStatus) -> RunStatus | None:
        """A run completes only when its branch has been seen to hold its work."""
        if status != RunStatus.COMPLETED or not run.tips or run.key in change.seen_whole:
            return status
        if run.cancelling:
            return RunStatus.CANCELLED
        change.check_branch(run)
        return None
