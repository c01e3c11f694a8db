"""Raises the decisions that agents, services and people ask for."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access.principal import ATTEMPT
from coordinator.engine.core import decisions
from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Feature
from coordinator.engine.core.kinds import QUESTION, Kind
from coordinator.engine.core.queries import wrong_state
from coordinator.engine.lifecycle import progress
from coordinator.engine.rules.endings import End
from coordinator.engine.rules.states import IDLE, LIVE
from coordinator.features.policy import questions
from coordinator.store.tables import Attempt, Decision, Run, Task
from wavelease.api.context import Context, GivenAnswer
from wavelease.api.decisions import UNANSWERED, Answer, DecisionRequest
from wavelease.api.report import Outcome, TaskStatus
from wavelease.api.wire import Finish
from wavelease.errors import WaveleaseError, invalid


def ask_as_agent(change: Change, attempt: Attempt, request: DecisionRequest) -> Decision:
    """The attempt will end as `asked`, and the task's next one gets the answer."""
    task = attempt.task
    if request.run_id not in (None, task.run.run_id) or request.task not in (None, task.alias):
        raise invalid("An agent can ask only about its own task.")
    decision = raise_once(change, request, task.run, task, f"{ATTEMPT}:{attempt.id}")
    attempt.asked = True
    return decision


def raise_once(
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


def answers(session: Session, task: Task) -> list[GivenAnswer]:
    if not task.has_questions:
        return []
    query = select(Decision).filter_by(task_id=task.id, applied=True).order_by(Decision.created_at)
    return [
        GivenAnswer(
            decision_id=decision.id,
            question=decision.question,
            answer=answer.option or answer.text,
            option=answer.option,
            text=answer.text,
            rationale=answer.rationale,
            answered_by=decision.closed_by,
        )
        for decision in session.scalars(query)
        if decision.kind == QUESTION and (answer := decision.answer or Answer())
    ]


def _check(of: Kind, request: DecisionRequest, task: Task | None) -> None:
    kind, rules = of.class_, of.rules
    if task and of.name != QUESTION:
        raise questions.only_ours(kind)
    if request.options and rules.options:
        raise invalid(f"A {kind} decision has options of its own.")
    if of.expired and request.due_in:
        raise invalid("An approval always expires in 24 hours.")
    if not set(request.answerers or ()) <= set(rules.answerers):
        raise invalid(f"A {kind} decision is answered by {' or '.join(rules.answerers)} only.")
    if task and (task.status not in (*IDLE, *LIVE) or task.run.cancelling):
        raise wrong_state(f"Task {task.alias!r} has ended, so there is nothing to hold up.")


class Questions(Feature):
    kinds = (questions.QUESTION, questions.APPROVAL)

    def inform(self, session: Session, attempt: Attempt, context: Context) -> None:
        context.answers += answers(session, attempt.task)

    def attempt_ending(self, change: Change, attempt: Attempt, report: Finish, end: End) -> End:
        if end.outcome == Outcome.ASKED and report.question and not report.terminated:
            try:
                ask_as_agent(change, attempt, DecisionRequest(**dict(report.question)))
            except WaveleaseError as error:
                if not error.bad_input:
                    raise
                return End(Outcome.FAILED, f"its question was refused: {error}")
        return end
