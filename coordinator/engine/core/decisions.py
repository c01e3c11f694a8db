"""Writes decisions, with their events and jobs."""

from collections.abc import Sequence
from datetime import timedelta

from pydantic import JsonValue
from sqlalchemy import delete, exists, select

from coordinator.engine.core.change import Change
from coordinator.engine.core.kinds import QUESTION, Kind
from coordinator.engine.core.queries import tasks_of
from coordinator.store.columns import new_id
from coordinator.store.tables import Decision, Initiative, Job, JobKind, Run, Task, Wait
from wavelease.api.decisions import UNANSWERED, DecisionRequest, DecisionStatus
from wavelease.api.report import TaskStatus
from wavelease.base.durations import parse_duration
from wavelease.base.text import headline


def add(
    change: Change,
    kind: Kind,
    request: DecisionRequest,
    run: Run | None,
    task: Task | None = None,
    *,
    pauses: bool = False,
    evidence: dict[str, JsonValue] | None = None,
    raised_by: str | None = None,
    initiative: Initiative | None = None,
) -> Decision:
    rules = kind.rules
    due_in = request.due_in or rules.due_in
    decision = Decision(
        tenant=change.scope.tenant,
        id=new_id("dec", size=6),
        scope_id=change.scope.id,
        run=run,
        task=task,
        initiative=run.initiative if run else initiative,
        class_=kind.class_,
        kind=kind.name,
        status=DecisionStatus.OPEN,
        question=request.question,
        options=request.options or rules.options,
        context=request.context,
        evidence=evidence or {},
        severity=request.severity or rules.severity,
        answerers=list(request.answerers or rules.answerers),
        dedupe_key=request.dedupe_key,
        pauses=pauses,
        raised_by=raised_by or change.actor,
        created_at=change.now,
        due_at=change.now + timedelta(seconds=parse_duration(due_in)) if due_in else None,
        applied=False,
    )
    change.session.add(decision)
    log(change, decision, "raised", f"needs an answer: {headline(decision.question, 200)}")
    change.add_job(JobKind.DECISION, decision.id, run, about(decision))
    if decision.due_at:
        change.add_job(JobKind.OVERDUE, decision.id, run, about(decision), decision.due_at)
    change.announce("decision.raised", run, decision)
    return decision


def close(change: Change, decision: Decision, status: DecisionStatus, how: str) -> None:
    decision.status, decision.closed_by, decision.closed_at = status, change.actor, change.now
    log(change, decision, status, how)
    # One that a worker has taken is left to it: it holds that row, and finds this closed.
    timer = select(Job.id).filter_by(subject=decision.id, kind=JobKind.OVERDUE, tries=0)
    change.session.execute(delete(Job).where(Job.id.in_(timer.with_for_update(skip_locked=True))))


def retire(change: Change, decision: Decision, why: str) -> None:
    """Close a decision on which nothing hangs any more, so that it has no effect."""
    if decision.status in UNANSWERED:
        close(change, decision, DecisionStatus.WITHDRAWN, f"was withdrawn: {why}")
        decision.void_because = why
    decision.applied = True
    if decision.task and decision.kind == QUESTION:
        decision.task.open_questions -= 1


def withdraw_moot(change: Change, run: Run) -> None:
    """A question about the run as a whole stays open; one that held something up does not."""
    for decision in pending(change, run):
        if decision.task_id or decision.pauses:
            retire(change, decision, "the run has ended")


def pending(change: Change, run: Run) -> Sequence[Decision]:
    """Those that are unanswered, or whose answer has yet to take effect."""
    query = select(Decision).filter_by(run_key=run.key, applied=False)
    return change.session.scalars(query.order_by(Decision.created_at)).all()


def pending_on(change: Change, task: Task) -> list[Decision]:
    return [decision for decision in pending(change, task.run) if decision.task_id == task.id]


def unasked(change: Change, run: Run, *waits: Wait) -> list[Task]:
    """The tasks that are blocked in one of these ways, and that nobody has been asked about."""
    asked = exists().where(
        Decision.task_id == Task.id, ~Decision.applied, Decision.kind != QUESTION
    )
    return list(tasks_of(change.session, run, [TaskStatus.BLOCKED], Task.wait.in_(waits), ~asked))


def unanswered(change: Change, run: Run) -> list[Decision]:
    return [decision for decision in pending(change, run) if decision.status in UNANSWERED]


def void(change: Change, decision: Decision, why: str) -> None:
    """Take an approval back, whether or not it has been given."""
    if decision.status in UNANSWERED:
        retire(change, decision, why)
    elif decision.answer and decision.answer.option == "approve" and not decision.void_because:
        decision.void_because = why
        log(change, decision, "void", f"is void: {why}")


def log(change: Change, decision: Decision, kind: str, words: str) -> None:
    message = f"{decision.id} ({decision.class_}) {words}"
    change.record(decision.run or decision.initiative, f"decision.{kind}", message, decision.task)


def about(decision: Decision) -> str:
    task = f"task={decision.task.alias} " if decision.task else ""
    return f"{task}decision={decision.id} class={decision.class_}"
