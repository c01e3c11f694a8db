"""A worker reports how its attempt went. Safe to repeat."""

from functools import partial

from sqlalchemy import exists, select

from coordinator.access.principal import Principal
from coordinator.engine.attempts import batched
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import set_aside_in
from coordinator.engine.decisions.review import review_runs_out_of_budget
from coordinator.engine.lifecycle import line
from coordinator.engine.lifecycle.endings import end_attempt
from coordinator.engine.limits import locks
from coordinator.engine.rules import finishes, heartbeats, landings
from coordinator.engine.rules.endings import End
from coordinator.store.tables import Attempt, Lease, LeaseState, Task
from wavelease.api.report import Finding, Outcome, Verdict
from wavelease.api.wire import Finish, FinishReply, Work
from wavelease.base import paths


async def finish(
    backend: Backend, principal: Principal, attempt_id: str, report: Finish
) -> FinishReply:
    completes = report.outcome == Outcome.SUCCEEDED and not report.work
    return await batched.on_attempt(
        backend, principal, attempt_id, partial(_finish, report), completes
    )


def _finish(report: Finish, change: Change, attempt: Attempt) -> FinishReply:
    change.output += heartbeats.new_output(attempt, report)
    if attempt.estimated:  # What it was charged while it was lost is about to be put right.
        review_runs_out_of_budget(change.session, attempt.tenant, change.now)
    if finishes.accept(change, attempt, report):
        for feature in change.features:
            feature.attempt_reported(change, attempt, report)
        if end := _end_of(change, attempt, report):
            for feature in change.features:
                end = feature.attempt_ending(change, attempt, report, end)
            end_attempt(change, attempt, end)
    return FinishReply(outcome=attempt.outcome, error=attempt.error)


def _end_of(change: Change, attempt: Attempt, report: Finish) -> End | None:
    """None if its work is to land first."""
    hint = _set_aside(change, attempt.task) if report.verdict == Verdict.FAIL else None
    end = finishes.judge(attempt, report, hint)
    return _send_to_landing(change, attempt, end.changed) if isinstance(end, Work) else end


def _send_to_landing(change: Change, attempt: Attempt, changed: list[str]) -> End | None:
    task = attempt.task
    leased, taken = change.ledger.held(task), _being_redone(change, task, changed)
    late = finishes.send_to_landing(change, attempt, changed, leased, taken)
    if isinstance(late, End):
        return late
    if late and (obstacle := change.ledger.ask(task.run, task, late)):
        locks.release(change, task)
        reason = f"waits to land, for {line.describe(change, task.run, obstacle)}"
        change.record(task.run, "task.waiting", reason, task)
    elif late:
        landings.order(change, attempt)
    return None


def _set_aside(change: Change, checker: Task) -> Finding | None:
    """A check may have failed for want of those files."""
    notes = [f"{alias}: {files}" for alias, files in set_aside_in(change.session, checker.run)]
    return Finding(severity="P2", text="\n".join(notes[:20])) if notes else None


def _being_redone(change: Change, task: Task, changed: list[str]) -> list[str]:
    """The shared files among `changed` at which another task is having its turn."""
    if not (shared := paths.covered(changed, task.run.options.shared)):
        return []
    has_lost = exists().where(Attempt.task_id == Lease.task_id, Attempt.conflicted)
    held = select(Lease.paths).filter_by(scope_id=change.scope.id, state=LeaseState.HELD)
    theirs = change.session.scalars(held.where(Lease.owner != task.id, has_lost))
    return paths.covered(shared, (path for leased in theirs for path in leased))
