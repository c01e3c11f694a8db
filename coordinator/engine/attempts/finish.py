"""A worker reports how its attempt went. Safe to repeat."""

from functools import partial

from coordinator.access.principal import Principal
from coordinator.engine.attempts import batched, logs, shared_files
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.decisions import asking
from coordinator.engine.leases import locks
from coordinator.engine.leases.write_scope import WriteScope
from coordinator.engine.lifecycle import endings, line
from coordinator.engine.limits import budgets
from coordinator.engine.status import caveats
from coordinator.store.tables import Attempt, Task
from wavelease.api.decisions import DecisionRequest
from wavelease.api.report import Outcome, TaskStatus, Verdict
from wavelease.api.spending import Usage
from wavelease.api.wire import MAX_RESULT, Finish, FinishReply, Trouble
from wavelease.base import paths
from wavelease.base.text import cut, listed
from wavelease.errors import WaveleaseError
from wavelease.plan.roster import Role

# Room for the mark that a worker puts in a result that it has cut.
_CUT_MARK = 100


async def finish(
    backend: Backend, principal: Principal, attempt_id: str, report: Finish
) -> FinishReply:
    completes = report.outcome == Outcome.SUCCEEDED and not report.work
    return await batched.on_attempt(
        backend, principal, attempt_id, partial(_finish, report), completes
    )


def _finish(report: Finish, change: Change, attempt: Attempt) -> FinishReply:
    logs.append(change.session, attempt, report)
    budgets.book(change, attempt, report.usage or Usage(), final=True)
    if attempt.deadline is not None:
        _accept(change, attempt, report)
    elif attempt.outcome == Outcome.LOST and report.work:
        # Its result is refused, but people can still find what it did.
        attempt.commit = report.work.commit
    return FinishReply(outcome=attempt.outcome, error=attempt.error)


def _accept(change: Change, attempt: Attempt, report: Finish) -> None:
    task = attempt.task
    work = report.work if task.role == Role.IMPLEMENTER and task.run.source else None
    attempt.commit = work.commit if work else report.saved
    attempt.passes_done = max(attempt.passes_done, report.passes_done)
    task.next_call = report.next_call
    attempt.finished = work is not None and report.trouble == Trouble.NOT_VERIFIED
    if report.result is not None and not report.verified_only:
        task.result = cut(report.result, MAX_RESULT + _CUT_MARK)
        task.set_aside, task.unchanged_because = report.set_aside or None, report.unchanged_because
    for feature in change.features:
        feature.attempt_reported(change, attempt, report)
    if task.run.cancelling and report.outcome in (Outcome.SUCCEEDED, Outcome.ASKED):
        endings.end_attempt(change, attempt, Outcome.STOPPED, "the run was cancelled")
    elif (report.question or attempt.asked) and not (report.terminated or task.run.cancelling):
        _ask(change, attempt, report)
    elif report.outcome != Outcome.SUCCEEDED:
        endings.end_attempt(
            change,
            attempt,
            report.outcome,
            report.error,
            terminated=report.terminated,
            retry_after=report.retry_after,
            trouble=report.trouble,
        )
    elif work is None:
        error = _take_verdict(change, task, report) if task.role == Role.CHECKER else report.error
        endings.end_attempt(change, attempt, Outcome.SUCCEEDED, error)
    else:
        _send_to_landing(change, attempt, work.changed)


def _take_verdict(change: Change, task: Task, report: Finish) -> str | None:
    """Returns the attempt's error."""
    findings, error = report.findings, report.error
    if report.verdict == Verdict.FAIL and (hint := caveats.set_aside_before(change.session, task)):
        findings, error = [*findings, hint], f"{error or ''}\n{hint.text}".strip()
    task.verdict, task.checked_commit = report.verdict, report.start
    task.findings = [finding.model_copy(update={"checker": task.alias}) for finding in findings]
    return error


def _ask(change: Change, attempt: Attempt, report: Finish) -> None:
    try:
        if report.question:
            asking.ask_as_agent(change, attempt, DecisionRequest(**dict(report.question)))
    except WaveleaseError as error:
        if not error.bad_input:
            raise
        endings.end_attempt(change, attempt, Outcome.FAILED, f"its question was refused: {error}")
    else:
        endings.end_attempt(change, attempt, Outcome.ASKED, report.error)


def _send_to_landing(change: Change, attempt: Attempt, changed: list[str]) -> None:
    """The landing checks the real diff. This spares a change that cannot land the wait for it."""
    task, ledger = attempt.task, change.ledger
    options = task.run.options
    scope = WriteScope(ledger.held(task), options.shared, options.protected)
    needed = paths.uncovered(changed, options.shared)
    lease_late = task.spec.writes == [] and bool(paths.uncovered(needed, scope.leased))
    if lease_late:
        scope = WriteScope(paths.coarsened(needed), options.shared, options.protected)
    if violation := scope.violation(changed):
        endings.end_attempt(change, attempt, Outcome.FAILED, violation)
        return
    if taken := shared_files.being_redone(change, task, changed):
        shared_files.take_turns(attempt, taken)
        attempt.finished = not task.spec.run
        error = f"another task has its turn at {listed(taken)}, so this one comes after it"
        endings.end_attempt(change, attempt, Outcome.DEFERRED, error)
        return

    endings.stop_running(change, attempt)
    change.move(task, TaskStatus.LANDING, "finished, and is landing")
    if lease_late:
        # Nothing waits in line while it holds a lease: two that did could wait for each other.
        ledger.release(task.id)
        if obstacle := ledger.ask(task.run, task, scope.leased):
            locks.release(change, task)
            reason = f"waits to land, for {line.describe(change, task.run, obstacle)}"
            change.record(task.run, "task.waiting", reason, task)
            return
    line.start_landing(change, task)
