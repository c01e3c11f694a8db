"""The policy worker's jobs on one decision: apply its answer, or mark it overdue."""

from coordinator.actions import confirming
from coordinator.backend import Backend
from coordinator.decisions import records
from coordinator.decisions.classes import APPROVAL_LASTS, is_question
from coordinator.decisions.inbox import changing_decision
from coordinator.delivery import records as deliveries
from coordinator.initiatives import charters
from coordinator.notifications import outbox
from coordinator.policy import budget_decisions, fixes
from coordinator.runs import jobs, progress, steering
from coordinator.runs.change import Change
from coordinator.runs.jobs import POLICY_WORKER
from coordinator.store.tables import Decision, JobKind, Task, Wait
from wavelease.decisions import UNANSWERED, Answer, DecisionClass


def apply(backend: Backend, job: jobs.Taken) -> str:
    with changing_decision(backend, POLICY_WORKER, job.tenant, job.subject) as (change, decision):
        if not jobs.done(change.session, job) or decision.applied:
            return "nothing to do"
        decision.applied = True
        _take_effect(change, decision, decision.answer or Answer())
        if decision.run:
            steering.update_pause(change, decision.run)
            deliveries.wake(change, decision.run)
        return f"{decision.id} was {decision.status} by {decision.closed_by}"


def mark_overdue(backend: Backend, job: jobs.Taken) -> str:
    with changing_decision(backend, POLICY_WORKER, job.tenant, job.subject) as (change, decision):
        if not jobs.done(change.session, job) or decision.status not in UNANSWERED:
            return "nothing to do"
        if decision.kind == DecisionClass.APPROVAL:
            records.retire(change, decision, "it has expired")
            # What it was for still waits, so it is asked for again.
            if decision.run:
                change.review(decision.run)
                deliveries.wake(change, decision.run)
            else:
                charters.ask_again(change, decision)
                confirming.decide(change, decision)
            return f"{decision.id} has expired"
        records.log(change, decision, "overdue", "is overdue")
        outbox.tell(change, "decision.overdue", decision.run, decision.id)
        return f"{decision.id} is overdue"


def _take_effect(change: Change, decision: Decision, answer: Answer) -> None:
    run, task, by = decision.run, decision.task, decision.closed_by
    if run is None:
        charters.decide(change, decision, answer)
        confirming.decide(change, decision)
    elif is_question(decision.kind):
        if task:
            _pass_on(change, task)
    elif answer.option == "stop":
        if task and decision.kind != DecisionClass.RUN_BUDGET:
            progress.fail(change, task, (task.note or "").partition(", so ")[0])
        steering.cancel(change, run, f"{by} answered stop")
    elif decision.kind == DecisionClass.RUN_BUDGET:
        budget_decisions.extend(change, decision, answer.amount or 0)
    elif decision.kind == DecisionClass.BRANCH:
        again = decision.id if answer.option == "land_again" else None
        change.add_job(JobKind.SETTLE_BRANCH, run.key, run, payload=again)
    elif decision.kind == DecisionClass.RESTORED:
        change.moved_runs[run] = change.actor
    elif task is None:
        if answer.option == "force" and (delivery := deliveries.of(change.session, run)):
            delivery.forced_because = answer.rationale
    elif decision.kind == DecisionClass.EXTENSION_CAP:
        fixes.decide(change, task, answer, f"accepted by {by}")
    elif answer.option == "allow_one":
        task.forgiven, task.max_attempts = task.attempts, 1
        progress.make_ready(change, task, f"{by} allowed one more attempt")
    elif answer.option == "skip_item":
        progress.waive(change, task, f"skipped by {by}")
    elif answer.option == "approve":
        task.approved_until = (decision.closed_at or change.now) + APPROVAL_LASTS
        progress.make_ready(change, task, f"approved by {by}")
    else:
        progress.fail(
            change, task, f"its approval was {'rejected' if answer.option else 'withdrawn'} by {by}"
        )


def _pass_on(change: Change, task: Task) -> None:
    task.open_questions -= 1
    if task.wait == Wait.ANSWER and not task.open_questions:
        progress.make_ready(change, task, "goes on with its answer")
