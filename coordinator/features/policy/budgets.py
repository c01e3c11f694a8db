"""What follows from a spent budget: a decision or a stop, and an extension."""

from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access.principal import Principal
from coordinator.engine.core import decisions
from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Feature
from coordinator.engine.core.kinds import QUESTION, STOP, Kind, options
from coordinator.engine.core.queries import has_task, tasks_of
from coordinator.engine.decisions.review import review_runs_out_of_budget
from coordinator.engine.lifecycle import line, progress, steering
from coordinator.engine.rules import accounts
from coordinator.engine.rules.accounts import Account
from coordinator.engine.rules.states import LIVE
from coordinator.store.tables import Decision, Job, JobKind, Run, Task, Wait
from wavelease.api.decisions import (
    UNANSWERED,
    Answer,
    ClassRules,
    DecisionClass,
    DecisionRequest,
    Severity,
)
from wavelease.api.report import RunStatus, TaskStatus, TokenKind
from wavelease.base.money import MOST_DOLLARS, to_micro
from wavelease.errors import invalid

# Up to how many times the original a director may raise a budget.
_DIRECTORS_REACH = 2
_SOON = timedelta(minutes=1)


def _review_run(change: Change, run: Run) -> None:
    """A budget can also stop being spent by itself: a new month, or a corrected estimate."""
    found, stuck = accounts.of_run(run, change.tenant.month), _stuck_tasks(change, run)
    spent = [account for account in found if account.exhausted]
    if stuck and not spent and _others_go_on(change, run):
        _look_again_soon(change, run)  # Their calls may be small enough.
    elif stuck and not spent:
        spent = [one for one in found if any(map(one.is_too_low_for, stuck))]
    if stuck and spent and not run.out_of_budget:
        run.out_of_budget = True
        change.step_all_aside(run)
    pending = decisions.pending(change, run)
    ours = [one for one in pending if one.class_ == DecisionClass.RUN_BUDGET and not one.task_id]
    for decision in ours:
        if decision.status in UNANSWERED and decision.dedupe_key not in list(map(_key, spent)):
            decisions.retire(change, decision, "that budget is no longer spent")
    if not run.out_of_budget or any(not decision.applied for decision in ours):
        return
    if not spent:
        run.out_of_budget = False
        if run.status == RunStatus.RUNNING:
            line.rejoin(change, run)
    elif _stops(run):
        steering.cancel(change, run, _spent(spent[0], run, None))
    else:
        needs = [spent[0].needed_by(task) for task in stuck if spent[0].is_too_low_for(task)]
        _ask(change, spent[0], run, None, min(needs, default=1))
        if spent[0].level == "tenant":
            change.add_job(JobKind.REVIEW, run.key, run, due=_next_month(change.now))


def _review_task(change: Change, task: Task, pending: Decision | None) -> None:
    found = accounts.of_task(task, change.tenant.month)
    too_low = [account for account in found if account.is_too_low_for(task)]
    spent = next((account for account in too_low if account.level == "task"), None)
    if pending and (spent or pending.status not in UNANSWERED):
        return
    if pending:
        decisions.retire(change, pending, "that budget is no longer spent")
    if spent is None:
        if not (too_low and task.next_call):
            progress.make_ready(change, task, "has budget again")
    elif _stops(task.run):
        progress.fail(change, task, "its budget is spent")
    else:
        _ask(change, spent, task.run, task, spent.needed_by(task))


def note_retry(change: Change, run: Run, tasks: list[Task]) -> None:
    """To stop it again at once would tell whoever retried it nothing."""
    month = change.tenant.month
    run.asks_for_budget = any(
        account.is_too_low_for(task) for task in tasks for account in accounts.of_task(task, month)
    )


def _stops(run: Run) -> bool:
    return run.options.on_budget == "stop" and not run.asks_for_budget


def _check(_: Session, principal: Principal, decision: Decision, answer: Answer) -> None:
    if answer.option != "extend":
        return
    dimension, amount = decision.context["dimension"], answer.amount
    if amount is None:
        raise invalid(f"`extend` needs an amount, in {dimension}.")
    if dimension == "tokens" and amount != int(amount):
        raise invalid("An amount of tokens must be a whole number.")
    if dimension == "usd" and amount > MOST_DOLLARS:
        raise invalid(f"The amount is over ${MOST_DOLLARS:,}.")
    limit, original = (float(str(decision.context[name])) for name in ("limit", "original"))
    if round(limit + amount, 6) > original * _DIRECTORS_REACH:
        principal.require_kind([TokenKind.HUMAN], "raise a budget past twice the original")


def _apply(change: Change, decision: Decision, answer: Answer) -> None:
    if answer.option == "stop":
        steering.stop_as_answered(change, decision, fails_task=False)
        return
    run, context, amount = decision.run, decision.context, answer.amount or 0
    assert run is not None
    spender, run.asks_for_budget = decision.task or run, False
    if context["level"] == "tenant":
        change.tenant.extend_month(to_micro(amount))
        review_runs_out_of_budget(change.session, run.tenant, change.now)
    elif context["dimension"] == "usd":
        spender.budget_usd = (spender.budget_usd or 0) + to_micro(amount)
    else:
        spender.budget_tokens = (spender.budget_tokens or 0) + int(amount)
    # If the amount does not cover the overshoot, this asks again without letting anything start.
    if decision.task is None:
        for task in _stuck_tasks(change, run):
            _review_task(change, task, None)
        _review_run(change, run)
    elif decision.task.wait == Wait.BUDGET:
        _review_task(change, decision.task, None)
        change.review(run)  # Now it may be the run's budget that is too low.


def _others_go_on(change: Change, run: Run) -> bool:
    served = change.tenant.served
    is_due = Task.not_before.is_(None) | (Task.not_before < change.now + _SOON)
    return has_task(change.session, run, LIVE) or has_task(
        change.session, run, [TaskStatus.QUEUED, TaskStatus.WAITING], Task.queue.in_(served), is_due
    )


def _look_again_soon(change: Change, run: Run) -> None:
    later = select(Job.id).filter_by(run_key=run.key, kind=JobKind.REVIEW, tries=0)
    if not change.session.scalar(later.where(Job.due_at.between(change.now, change.now + _SOON))):
        change.add_job(JobKind.REVIEW, run.key, run, due=change.now + _SOON)


def _stuck_tasks(change: Change, run: Run) -> list[Task]:
    """Those whose next call only a budget other than their own is too low for."""
    return [
        task
        for task in tasks_of(change.session, run, [TaskStatus.BLOCKED])
        if task.wait == Wait.BUDGET
        and task.next_call
        and not any(one.is_too_low_for(task) for one in accounts.own(task))
    ]


def _ask(change: Change, account: Account, run: Run, task: Task | None, need: int) -> None:
    call = f", and its next model call could cost {account.in_words(need)}" if need > 1 else ""
    planned = task.spec.budget if task else run.options.budget
    of_tenant = account.level == "tenant"
    request = DecisionRequest(
        question=f"{_spent(account, run, task)}{call}. Extend it, or stop?",
        context={
            "dimension": account.dimension,
            "level": account.level,
            "spent": account.shown(account.spent),
            "limit": account.shown(account.limit),
            **({"next_call": account.shown(need)} if call else {}),
            "original": account.shown(account.limit)
            if of_tenant
            else getattr(planned, account.dimension),
        },
        answerers=["human"] if of_tenant else None,
        dedupe_key=_key(account),
    )
    decisions.add(change, KIND, request, run, task, pauses=True)


def _spent(account: Account, run: Run, task: Task | None) -> str:
    who = f"Task {task.alias}" if task else f"Run {run.run_id}"
    who = "This month, the tenant" if account.level == "tenant" else who
    spent, limit = account.in_words(account.spent), account.in_words(account.limit)
    return f"{who} has spent {spent} of its budget of {limit}"


def _key(account: Account) -> str:
    return f"budget {account.level} {account.dimension}"


def _next_month(now: datetime) -> datetime:
    inside = now.replace(day=1) + timedelta(days=32)
    return inside.replace(day=1, hour=0, minute=0, second=0, microsecond=0)


KIND = Kind(
    "run-budget",
    DecisionClass.RUN_BUDGET,
    ClassRules(severity=Severity.HIGH, options=options(extend="Add to the budget", stop=STOP)),
    _apply,
    _check,
    takes_amount="extend",
    needs_an_answer=True,
)


class Budgets(Feature):
    kinds = (KIND,)

    def review(self, change: Change, run: Run) -> None:
        asked = {one.task_id: one for one in decisions.pending(change, run) if one.kind != QUESTION}
        for task in tasks_of(change.session, run, [TaskStatus.BLOCKED], Task.wait == Wait.BUDGET):
            _review_task(change, task, asked.get(task.id))
        _review_run(change, run)
