"""Merges a run's base into its branch, by a task: the policy worker looks, and says which."""

from dataclasses import dataclass, field

from sqlalchemy import select

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core import jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import has_task, wrong_state
from coordinator.engine.lifecycle import progress
from coordinator.engine.lifecycle.new_tasks import respecify
from coordinator.engine.lifecycle.transaction import changing_for_job, changing_run
from coordinator.engine.rules import graph as graph_rules
from coordinator.engine.rules.states import IDLE, LIVE
from coordinator.features.fixes import authors, cycles
from coordinator.features.fixes.checked_work import Graph
from coordinator.features.runs import retries
from coordinator.features.status import summaries
from coordinator.features.talking import choosing, more_work
from coordinator.store.tables import Given, Job, JobKind, Purpose, Run, Task, Wait
from wavelease.api.report import RunStatus, RunSummary
from wavelease.base import paths
from wavelease.base.text import counted, listed, storable
from wavelease.git.repository import is_commit_id, ref_spellings
from wavelease.plan import model as plan
from wavelease.plan.roster import Role

FAILED = "run.sync_failed"
# The merge is in the checkout when a task starts, so one without conflicts needs no more.
_NOTHING_TO_DO = "true"


@dataclass(frozen=True)
class Seen:
    base: str
    """Its branch's name."""
    commit: str | None = None
    """Where that is. None if the run's branch holds it, or has yet to be cut."""
    conflicts: list[str] = field(default_factory=list)
    trouble: str | None = None


def sync(backend: Backend, principal: Principal, run_id: str) -> RunSummary:
    principal.require(Capability.SUBMIT)
    with changing_run(backend, principal, run_id) as (change, run):
        choosing.require_steerable(change, principal, run)
        source = run.source
        if not (source and source.creates_branch and source.branch):
            raise wrong_state(f"Run {run_id} has no branch of its own.")
        is_a_branch = not (is_commit_id(source.base) or source.base.startswith("refs/tags/"))
        if not is_a_branch or source.base in ref_spellings(source.branch):
            raise wrong_state(f"Run {run_id} began at {source.base}, which is no other branch.")
        more_work.require_possible(change, run, Graph.of(change.session, run))
        is_at_it = has_task(change.session, run, (*IDLE, *LIVE), Task.purpose == Purpose.SYNC)
        if not (is_at_it or is_looking(change, run)):
            with retries.reopened(change, run, "to sync", even_completed=True):
                change.add_job(JobKind.SYNC, run.key, run)
    return summaries.summary(backend, principal, run_id)


def is_looking(change: Change, run: Run) -> bool:
    return summaries.has_job(change.session, run, Job.kind == JobKind.SYNC)


def record(backend: Backend, job: jobs.Taken, seen: Seen) -> None:
    with changing_for_job(backend, job) as change:
        run = change.session.get_one(Run, job.subject)
        if not jobs.done(change.session, job):
            return
        change.moved_runs[run] = change.actor
        if run.cancelling or run.discarded or run.status == RunStatus.CANCELLED:
            return
        waiting = select(Task).filter_by(run_key=run.key, purpose=Purpose.SYNC, wait=Wait.REMOTE)
        task = change.session.scalar(waiting)
        if trouble := seen.trouble or (seen.commit and _merge(change, run, seen, task)):
            change.record(run, FAILED, f"could not sync: {storable(trouble)}")
            if task:
                progress.fail(change, task, trouble)
        elif task:
            task.forgiven = task.attempts
            progress.make_ready(change, task, "merges the base as it is now")
        elif not seen.commit:
            change.record(run, "run.synced", f"its branch lacks nothing of {seen.base}")


def look_again(change: Change, task: Task, error: str) -> bool:
    """For a merge that was clean, until another task's landing made it conflict."""
    if task.spec.run != _NOTHING_TO_DO or "conflict markers" not in error or task.run.cancelling:
        return False
    graph_rules.block(change, task, Wait.REMOTE, "waits for another look, as the branch has moved")
    change.add_job(JobKind.SYNC, task.run.key, task.run)
    return True


def _merge(change: Change, run: Run, seen: Seen, task: Task | None) -> str | None:
    """By a new task, or by the one that is waiting to. Returns why it cannot be done."""
    graph = Graph.of(change.session, run)
    done, checkers = graph.implementers, more_work.checkers_of(graph, None)
    number = 1 + sum(one.purpose == Purpose.SYNC for one in graph.by_alias.values())
    alias = task.alias if task else graph.unused(f"sync-{number}")
    needs = task.spec.depends_on if task else [one.alias for one in done[-1:]]
    if (spec := _spec(run, seen, done, alias, needs)) is None:
        files = counted(len(seen.conflicts), "file")  # Directors read this.
        return f"{seen.base} conflicts in {files}, and the plan names no `fix`"
    # After a clean merge a model has no new diff to read. A task that waits has had the commands.
    checkers = [one for one in checkers if (not task if one.spec.run else seen.conflicts)]
    with retries.reopened(change, run, "to sync", even_completed=True):
        if task:
            respecify(change, task, spec)
        task = task or more_work.append(change, run, graph, spec, Role.IMPLEMENTER)
        task.purpose, task.given = Purpose.SYNC, Given(merging=seen.commit)
        task.own_message = f"Merge branch '{seen.base}'"
        authors.go_back_to_the_author(change, task, done)
        more_work.check_again(change, graph, task, checkers)
    progress.apply_holds(change, run)
    how = f", resolving {counted(len(seen.conflicts), 'conflict')}" if seen.conflicts else ""
    change.record(run, "run.extended", f"{alias} merges {seen.base}{how}")
    return None


def _spec(run: Run, seen: Seen, done: list[Task], alias: str, needs: list[str]) -> plan.Task | None:
    """None for a conflict that nobody could resolve."""
    job = f"Merge {seen.base} into the branch"
    if not seen.conflicts:
        queue = done[-1].spec.queue if done else plan.DEFAULT_QUEUE
        return plan.Task(
            alias=alias,
            description=job,
            run=_NOTHING_TO_DO,
            writes=[],
            depends_on=needs,
            queue=queue,
        )
    can_fix = any(not t.spec.run for t in done) if run.options.fix is None else run.options.fix
    if not (can_fix and done):
        return None
    job += (
        ". The checkout holds their merge, with conflict markers in "
        f"{listed(seen.conflicts, 100)}. Resolve each, keeping what both sides wanted."
    )
    spec = cycles.fix_task(run, done, alias, job, needs)
    spec.writes = spec.writes and paths.coarsened([*spec.writes, *seen.conflicts])
    return spec
