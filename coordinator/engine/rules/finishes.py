"""What a worker's last report on an attempt leads to: its end, or its landing."""

from __future__ import annotations

from typing import TYPE_CHECKING

from coordinator.engine.rules import budgets, endings, halts, landings
from coordinator.engine.rules.effects import Effects
from coordinator.engine.rules.endings import End
from coordinator.engine.rules.write_scope import WriteScope
from wavelease.api.report import Finding, Outcome, TaskStatus
from wavelease.api.spending import Usage
from wavelease.api.wire import MAX_RESULT, Finish, Trouble, Work
from wavelease.base import paths
from wavelease.base.text import cut, listed
from wavelease.plan.roster import Role

if TYPE_CHECKING:
    from coordinator.store.tables import Attempt, Task

# Room for the mark that a worker puts in a result that it has cut.
_CUT_MARK = 100


def accept(effects: Effects, attempt: Attempt, report: Finish) -> bool:
    """False for a repeat, and for an attempt that has been given up. Its spend still counts."""
    task = attempt.task
    budgets.book(effects, attempt, report.usage or Usage(), final=True)
    if attempt.deadline is None:
        if attempt.outcome == Outcome.LOST and report.work:
            attempt.commit = report.work.commit  # So that people can still find what it did.
        return False
    work = _work(task, report)
    attempt.commit = work.commit if work else report.saved
    attempt.passes_done = max(attempt.passes_done, report.passes_done)
    task.next_call = report.next_call
    attempt.finished = work is not None and report.trouble == Trouble.NOT_VERIFIED
    attempt.reached_verify = work is not None and report.reached_verify
    attempt.hooked_message = report.hooked_message
    task.own_message = report.own_message or task.own_message
    if report.result is not None and not report.verified_only:
        task.result = cut(report.result, MAX_RESULT + _CUT_MARK)
        task.set_aside, task.unchanged_because = report.set_aside or None, report.unchanged_because
    return True


def judge(attempt: Attempt, report: Finish, hint: Finding | None) -> End | Work:
    """How an accepted attempt ends, or the work that is to land. `hint` goes with a verdict."""
    task = attempt.task
    if task.run.cancelling and report.outcome in (Outcome.SUCCEEDED, Outcome.ASKED):
        return endings.CANCELLED
    if (report.question or attempt.asked) and not (report.terminated or task.run.cancelling):
        return End(Outcome.ASKED, report.error)
    if (why := halts.in_words(attempt)) and not report.terminated:
        has_failed = report.outcome == Outcome.FAILED
        return End(Outcome.STOPPED, f"{why}\n{report.error}" if has_failed else why)
    if report.outcome != Outcome.SUCCEEDED:
        how = report.terminated, report.retry_after, report.trouble
        return End(report.outcome, report.error, *how)
    if task.role != Role.CHECKER:
        return _work(task, report) or End(Outcome.SUCCEEDED, report.error)
    findings, error = report.findings, report.error
    if hint:
        findings, error = [*findings, hint], f"{error or ''}\n{hint.text}".strip()
    task.verdict, task.checked_commit = report.verdict, report.start
    task.findings = [finding.model_copy(update={"checker": task.alias}) for finding in findings]
    attempt.verdict, attempt.findings = task.verdict, task.findings
    return End(Outcome.SUCCEEDED, error)


def send_to_landing(
    effects: Effects, attempt: Attempt, changed: list[str], leased: list[str], taken: list[str]
) -> End | list[str]:
    """How it ends instead, or the paths that it must lease first.

    The landing checks the real diff. This spares a change that cannot land the wait for it.
    `taken` are the shared files at which another task is having its turn.
    """
    task, options = attempt.task, attempt.task.run.options
    needed, late = paths.uncovered(changed, options.shared), []
    if task.spec.writes == [] and paths.uncovered(needed, leased):
        late = paths.coarsened(needed)
    if why := WriteScope(late or leased, options.shared, options.protected).violation(changed):
        return End(Outcome.FAILED, why)
    if taken:
        landings.take_turns(attempt, taken)
        attempt.finished = not task.spec.run
        why = f"another task has its turn at {listed(taken)}, so this one comes after it"
        return End(Outcome.DEFERRED, why)
    endings.stop_running(effects, attempt)
    effects.move(task, TaskStatus.LANDING, "finished, and is landing")
    if late:
        # Nothing waits in line while it holds a lease: two that did could wait for each other.
        effects.release(task)
    else:
        landings.order(effects, attempt)
    return late


def _work(task: Task, report: Finish) -> Work | None:
    return report.work if task.role == Role.IMPLEMENTER and task.run.source else None
