"""The policy worker's look at one run. It reads all afresh, and does only what is missing."""

from datetime import datetime, timedelta

from pydantic import JsonValue
from sqlalchemy import ColumnElement, and_, select

from coordinator.backend import Backend
from coordinator.decisions import records
from coordinator.decisions.classes import is_question
from coordinator.delivery import deployments
from coordinator.policy import budget_decisions, fixes
from coordinator.runs import jobs, progress, steering
from coordinator.runs.change import Change
from coordinator.runs.queries import tasks_of
from coordinator.runs.states import OPEN_RUN
from coordinator.runs.transaction import changing_for_job
from coordinator.store.tables import Attempt, Purpose, Run, Task, Wait
from wavelease.decisions import DecisionClass, DecisionRequest
from wavelease.durations import format_duration
from wavelease.report import TaskStatus
from wavelease.settings import Settings
from wavelease.text import cut, headline

_ERRORS_SHOWN = 3


def review(backend: Backend, job: jobs.Taken) -> str:
    with changing_for_job(backend, job) as change:
        run = change.session.get_one(Run, job.subject)
        if jobs.done(change.session, job) and run.status in OPEN_RUN and not run.cancelling:
            _mark_stalls(change, run)
            progress.apply_holds(change, run)
            deployments.review(change, run)
            _review_blocked_tasks(change, run)
            fixes.review(change, run)
            budget_decisions.review_run(change, run, list(records.pending(change, run)))
            steering.update_pause(change, run)
        return f"the run is {run.status}" + (f": {run.pause_reason}" if run.pause_reason else "")


def newly_stalled(now: datetime, settings: Settings) -> ColumnElement[bool]:
    long_ago = now - timedelta(seconds=settings.stall_after)
    return and_(Attempt.deadline.is_not(None), ~Attempt.stalled, Attempt.quiet_since < long_ago)


def _mark_stalls(change: Change, run: Run) -> None:
    settings = change.settings
    quiet = select(Attempt).where(newly_stalled(change.now, settings))
    ours = quiet.where(Attempt.task.has(run_key=run.key)).with_for_update(skip_locked=True)
    for attempt in change.session.scalars(ours).all():
        attempt.stalled = True
        after, limit = map(format_duration, (settings.stall_after, settings.stall_limit))
        message = f"has printed nothing for {after}, and will be ended at {limit}"
        change.record(run, "task.stalled", message, attempt.task)


def _review_blocked_tasks(change: Change, run: Run) -> None:
    asked = {one.task_id: one for one in records.pending(change, run) if not is_question(one.kind)}
    for task in tasks_of(change.session, run, [TaskStatus.BLOCKED]):
        if task.wait == Wait.BUDGET:
            budget_decisions.review_task(change, task, asked.get(task.id))
        elif task.id in asked:
            continue
        elif task.wait in (Wait.ATTEMPT_CAP, Wait.PARKED):
            _ask_about_cap(change, task)
        elif task.wait == Wait.APPROVAL and task.purpose == Purpose.DEPLOY:
            deployments.ask(change, task)
        elif task.wait == Wait.APPROVAL:
            _ask_for_approval(change, task)


def _ask_about_cap(change: Change, task: Task) -> None:
    latest = select(Attempt).filter_by(task_id=task.id).order_by(Attempt.number.desc())
    errors: list[JsonValue] = [
        {"attempt": attempt.number, "outcome": attempt.outcome, "error": attempt.error}
        for attempt in change.session.scalars(latest.limit(_ERRORS_SHOWN)).all()[::-1]
    ]
    request = DecisionRequest(
        class_=DecisionClass.ATTEMPT_CAP,
        question=f"Task {task.alias} is at its cap: {task.note}. Try again, skip it, or stop?",
        context={"attempts": task.attempts},
    )
    pauses = task.wait == Wait.ATTEMPT_CAP
    records.add(change, request, task.run, task, pauses=pauses, evidence={"errors": errors})


def _ask_for_approval(change: Change, task: Task) -> None:
    spec = task.spec
    request = DecisionRequest(
        class_=DecisionClass.APPROVAL,
        question=f"May task {task.alias} start? {headline(spec.description or spec.run or '')}",
        context={
            "run": cut(spec.run or "", 10_000),
            "verify": cut(spec.verify or "", 2_000),
            "description": cut(spec.description, 4_000),
        },
    )
    records.add(change, request, task.run, task)
