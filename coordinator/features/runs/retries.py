"""Brings tasks that did not finish, and their run, back to life."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import select

from coordinator.access.loaders import find_task
from coordinator.engine.core import decisions, jobs
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import tasks_of, wrong_state
from coordinator.engine.lifecycle import line, new_tasks, progress
from coordinator.engine.rules import graph
from coordinator.engine.rules.states import IDLE, OPEN_RUN, UNDONE
from coordinator.features.policy import budgets
from coordinator.store.tables import Attempt, Dependency, Job, Run, Task, Wait
from wavelease.api.report import RunStatus, TaskStatus


def retry(change: Change, run: Run, alias: str | None) -> list[Task]:
    """Gives what failed or was cancelled fresh attempts. Returns all that it has revived."""
    undone = {task.id: task for task in tasks_of(change.session, run, UNDONE) if not task.waived}
    needs = _needs(change, run, undone)
    if alias is None:
        chosen = list(undone.values())
    else:
        chosen = _with_what_it_frees(find_task(change.session, run, alias), undone, needs)
    has_stopped = run.status in (RunStatus.FAILED, RunStatus.CANCELLED)
    if not (chosen or (has_stopped and alias is None and _outlasts_tasks(change, run))):
        waiting = decisions.unanswered(change, run)
        hint = f" It waits for an answer to {waiting[0].id}." if waiting else ""
        what = f"Task {alias!r} has not failed" if alias else f"No task of {run.run_id} has failed"
        raise wrong_state(f"{what} or been cancelled, so there is nothing to retry.{hint}")
    with reopened(change, run, "to retry"):
        budgets.note_retry(change, run, chosen)
        for task in chosen:
            _revive(change, task)
        for feature in change.features:
            feature.run_retried(change, run)
    return chosen


@contextmanager
def reopened(change: Change, run: Run, why: str, even_completed: bool = False) -> Iterator[None]:
    """For giving a run more to do, which may have failed or been cancelled."""
    is_completed = run.status == RunStatus.COMPLETED
    is_final = is_completed and not (even_completed or _outlasts_tasks(change, run))
    if is_final or run.cancelling or run.discarded:
        state = "being cancelled" if run.cancelling else "being removed" if run.discarded else None
        raise wrong_state(f"Run {run.run_id} is {state or run.status}, so it cannot go on.")
    ended = run.status not in OPEN_RUN
    if is_completed and even_completed:
        for task in tasks_of(change.session, run, UNDONE):
            task.waived = True  # The run was closed without it.
    if ended:
        change.move_run(run, RunStatus.RUNNING, f"reopened {why}")
        for feature in change.features:
            feature.run_reopened(change, run)
    yield
    if ended and run.options.reserve:
        idle = tasks_of(change.session, run, IDLE)
        line.reserve(change, run, (path for task in idle for path in task.writes))


def _outlasts_tasks(change: Change, run: Run) -> bool:
    return any(feature.outlasts_tasks(run) for feature in change.features)


def _needs(change: Change, run: Run, undone: dict[str, Task]) -> dict[str, set[str]]:
    """For each undone task, the undone tasks that keep it so."""
    edges = select(Dependency).join(Task, Task.id == Dependency.task_id)
    needs = defaultdict(set)
    for edge in change.session.scalars(edges.where(Task.run_key == run.key, ~Dependency.met)):
        if edge.task_id in undone and edge.needs_id in undone:
            needs[edge.task_id].add(edge.needs_id)
    for task in undone.values():
        for earlier in task.earlier_checks:
            if earlier in undone:
                needs[earlier].add(task.id)
    return needs


def _with_what_it_frees(
    task: Task, undone: dict[str, Task], needs: dict[str, set[str]]
) -> list[Task]:
    if task.id not in undone:
        return []
    if needs[task.id]:
        first = min(undone[other].alias for other in needs[task.id])
        raise wrong_state(
            f"Task {task.alias!r} depends on {first!r}. Retry that, or the whole run."
        )
    behind = defaultdict(list)
    for task_id, needed in needs.items():
        for other in needed:
            behind[other].append(task_id)
    freed = [task.id]
    for revived in freed:
        for task_id in behind[revived]:
            needs[task_id].remove(revived)
            freed += [] if needs[task_id] else [task_id]
    return [undone[task_id] for task_id in freed]


def _revive(change: Change, task: Task) -> None:
    task.forgiven, task.max_attempts = task.attempts, new_tasks.max_attempts(task.run, task.spec)
    task.approved_until = None
    its_landings = Job.subject.in_(select(Attempt.id).filter_by(task_id=task.id))
    if task.attempts and change.session.scalar(select(Job.id).where(its_landings).limit(1)):
        jobs.hurry(change.session, its_landings, change.now)
        reason = "waits for the repository to say whether its cancelled landing happened"
        graph.block(change, task, Wait.REMOTE, reason)
        return
    if any(feature.task_retried(change, task) for feature in change.features):
        return
    if task.unmet:
        change.move(task, TaskStatus.PENDING, "retried")
    else:
        progress.make_ready(change, task, "retried")
