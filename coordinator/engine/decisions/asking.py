"""Raises the decisions that agents, services and people ask for."""

from sqlalchemy import select

from coordinator.access.principal import ATTEMPT, Capability, Principal
from coordinator.engine.core import decisions
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.kinds import QUESTION, Kind
from coordinator.engine.core.queries import find_task, wrong_state
from coordinator.engine.core.rules import IDLE, LIVE
from coordinator.engine.decisions import questions
from coordinator.engine.lifecycle import progress
from coordinator.engine.lifecycle.transaction import (
    changing,
    changing_attempt,
    changing_run,
    ensure_scope,
)
from coordinator.store.tables import Attempt, Decision, Run, Scope, Task
from wavelease.api import decisions as api
from wavelease.api.decisions import UNANSWERED, DecisionRequest
from wavelease.api.report import TaskStatus
from wavelease.errors import Code, WaveleaseError

# Decisions that belong to no run are changed under this scope's lock.
_NO_RUN = "decisions without a run"


def ask(backend: Backend, principal: Principal, request: DecisionRequest) -> api.Decision:
    principal.require(Capability.ASK)
    actor, tenant = principal.actor, principal.tenant
    if principal.kind == ATTEMPT:
        with changing_attempt(backend, actor, tenant, principal.name) as (change, attempt):
            if attempt.deadline is None:
                raise WaveleaseError(Code.UNAUTHENTICATED, "This token's attempt is over.")
            return decisions.view(
                change.session, ask_as_agent(change, attempt, request), principal, change.now
            )
    if request.run_id:
        with changing_run(backend, principal, request.run_id) as (change, run):
            task = find_task(change.session, run, request.task) if request.task else None
            return decisions.view(
                change.session, _raise(change, request, run, task), principal, change.now
            )
    if request.task:
        raise _invalid("`task` needs a `run_id`.")
    with changing(backend, actor, Scope.id == ensure_scope(backend, tenant, _NO_RUN)) as change:
        return decisions.view(
            change.session, _raise(change, request, None, None), principal, change.now
        )


def ask_as_agent(change: Change, attempt: Attempt, request: DecisionRequest) -> Decision:
    """The attempt will end as `asked`, and the task's next one gets the answer."""
    task = attempt.task
    if request.run_id not in (None, task.run.run_id) or request.task not in (None, task.alias):
        raise _invalid("An agent can ask only about its own task.")
    decision = _raise(change, request, task.run, task, f"{ATTEMPT}:{attempt.id}")
    attempt.asked = True
    return decision


def _raise(
    change: Change,
    request: DecisionRequest,
    run: Run | None,
    task: Task | None,
    by: str | None = None,
) -> Decision:
    kind = questions.of_class(change.backend, request.class_)
    _check(kind, request, task)
    same = select(Decision).where(Decision.status.in_(UNANSWERED))
    same = same.filter_by(scope_id=change.scope.id, class_=request.class_)
    same = same.filter_by(run_key=run.key if run else None, task_id=task.id if task else None)
    if request.dedupe_key:
        same = same.filter_by(dedupe_key=request.dedupe_key)
    else:
        same = same.filter_by(dedupe_key=None, question=request.question)
    # With no key, only a task's own repeated question is taken to be the same one.
    if (request.dedupe_key or task) and (earlier := change.session.scalar(same)):
        return earlier
    decision = decisions.add(change, kind, request, run, task, raised_by=by)
    if task:
        task.open_questions += 1
        task.has_questions = True
        if task.status in (TaskStatus.QUEUED, TaskStatus.WAITING):
            progress.hold_for_a_person(change, task)
    return decision


def _check(of: Kind, request: DecisionRequest, task: Task | None) -> None:
    kind, rules = of.class_, of.rules
    if task and of.name != QUESTION:
        raise questions.only_ours(kind)
    if request.options and rules.options:
        raise _invalid(f"A {kind} decision has options of its own.")
    if of.expired and request.due_in:
        raise _invalid("An approval always expires in 24 hours.")
    if not set(request.answerers or ()) <= set(rules.answerers):
        raise _invalid(f"A {kind} decision is answered by {' or '.join(rules.answerers)} only.")
    if task and (task.status not in (*IDLE, *LIVE) or task.run.cancelling):
        raise wrong_state(f"Task {task.alias!r} has ended, so there is nothing to hold up.")


def _invalid(message: str) -> WaveleaseError:
    return WaveleaseError(Code.INVALID_REQUEST, message)
