"""Ends an attempt or a run, and lets the features have their say."""

from datetime import timedelta

import structlog
from sqlalchemy import bindparam, exists, select

from coordinator.engine.core import decisions
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import AWAITS_A_FIX, has_task
from coordinator.engine.lifecycle import progress
from coordinator.engine.limits import locks
from coordinator.engine.rules import endings
from coordinator.engine.rules.states import IDLE, LIVE, OPEN_RUN, UNDONE
from coordinator.store.statements import one_of
from coordinator.store.tables import Attempt, JobKind, Run, Task, Wait
from wavelease.api.report import Outcome, RunStatus, TaskStatus

log = structlog.get_logger()

# A lander that froze before its push is fenced off for this long.
LANDED_REFS_KEPT = timedelta(days=1)
_ITS_TASKS = exists().where(Task.run_key == bindparam("run_key"))
_WHAT_IS_LEFT = select(
    _ITS_TASKS.where(one_of(Task.status, (*IDLE, *LIVE))),
    _ITS_TASKS.where(Task.status == TaskStatus.BLOCKED, AWAITS_A_FIX | (Task.wait == Wait.BUDGET)),
)


def end_attempt(change: Change, attempt: Attempt, end: endings.End) -> None:
    task, succeeded = attempt.task, end.outcome == Outcome.SUCCEEDED
    endings.close(change, attempt, end, change.ledger.held(task))
    locks.release(change, task)
    if any(feature.attempt_ended(change, attempt) for feature in change.features):
        return
    if not succeeded:
        if reason := endings.try_again(change, task, end, change.situation(task)):
            progress.fail(change, task, reason)
    elif reason := endings.objection(task):
        progress.fail(change, task, reason)
    else:
        progress.complete(change, task)


def lose(change: Change, attempt: Attempt, fate: str) -> None:
    error, task = f"its worker, {attempt.worker}, {fate}", attempt.task
    end_attempt(change, attempt, endings.End(Outcome.LOST, error))
    about = {"run_id": task.run.run_id, "task": task.alias, "attempt_id": attempt.id}
    log.warning("lost", **about, worker=attempt.worker)
    if attempt.message_id:
        change.failures.append((attempt.message_id, f"lost: {error}"))


def end_finished_runs(change: Change) -> None:
    while change.moved_runs:
        run, change.actor = change.moved_runs.popitem()
        if run.status not in OPEN_RUN:
            continue
        change.session.flush()
        left = change.session.connection().execute(_WHAT_IS_LEFT, {"run_key": run.key})
        has_open_task, awaits_others = left.one()
        if not has_open_task:
            if status := _how_it_ends(change, run):
                end_run(change, run, status)
        elif awaits_others:
            change.review(run)  # The task that a blocked one was waiting for may have ended.


def end_run(change: Change, run: Run, status: RunStatus) -> None:
    decisions.withdraw_moot(change, run)
    change.move_run(run, status, status)
    change.ledger.release(run.key)
    change.announce(f"run.{status}", run)
    for feature in change.features:
        feature.run_ended(change, run)
    if run.source:
        change.add_job(JobKind.DROP_REFS, run.key, run, due=change.now + LANDED_REFS_KEPT)


def _how_it_ends(change: Change, run: Run) -> RunStatus | None:
    """Of a run whose tasks have all ended. None if it stays open."""
    has_undone = has_task(change.session, run, UNDONE, ~Task.waived)
    status: RunStatus | None = endings.status_at_the_end(run, has_undone)
    for feature in change.features:
        status = status and feature.run_ending(change, run, status)
    return status
