"""Reads a run as a session: its attempts as children, fix cycles as iterations, tasks as steps."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access import clearance
from coordinator.access.principal import Principal
from coordinator.access.tokens import actors_of
from coordinator.engine.rules.states import UNDONE
from coordinator.features.status.summaries import extensions_of
from coordinator.features.telemetry import bodies, subjects
from coordinator.features.telemetry.records import MOST_SHOWN, Recorded
from coordinator.features.telemetry.subjects import Subject
from coordinator.store.tables import Attempt, Delivery, Event, Purpose, Run, Task
from wavelease.api.report import Outcome, RunStatus, TaskStatus, Verdict
from wavelease.api.spending import Usage
from wavelease.api.telemetry import Status
from wavelease.base.text import cut, headline, listed

_OF_RUN: dict[RunStatus, Status] = {
    RunStatus.RUNNING: "in_progress",
    RunStatus.PAUSED: "in_progress",
    RunStatus.COMPLETED: "completed",
    RunStatus.FAILED: "failed",
    RunStatus.CANCELLED: "interrupted",
}
_OF_OUTCOME: dict[Outcome | None, Status] = {
    **dict.fromkeys(Outcome, "interrupted"),
    None: "in_progress",
    Outcome.SUCCEEDED: "completed",
    Outcome.FAILED: "failed",
}
_OF_TASK: dict[TaskStatus, bodies.StepStatus] = {
    **dict.fromkeys(TaskStatus, "pending"),
    **dict.fromkeys((TaskStatus.RUNNING, TaskStatus.LANDING), "in_progress"),
    **dict.fromkeys((TaskStatus.SKIPPED, TaskStatus.CANCELLED), "skipped"),
    TaskStatus.DONE: "completed",
    TaskStatus.FAILED: "failed",
}
_OF_EVENT: dict[str, bodies.EventType] = {
    "task.running": "action",
    "task.failed": "error",
    "run.failed": "error",
    "run.extended": "fix",
    "decision.raised": "decision",
    "decision.answered": "decision",
}


def runs(
    session: Session,
    principal: Principal,
    status: Status | None,
    user: str | None,
    before: datetime | None,
    limit: int,
) -> list[Subject]:
    query = select(Run).where(Run.tenant == principal.tenant, clearance.searchable(principal))
    if status:
        query = query.where(Run.status.in_(one for one in _OF_RUN if _OF_RUN[one] == status))
    query = query.where(Run.submitted_by.in_(actors_of(user))) if user else query
    query = query.where(Run.created_at < before) if before else query
    found = session.scalars(query.order_by(Run.created_at.desc()).limit(limit))
    return [subjects.of_run(run) for run in found if clearance.sees(session, principal, run)]


def attempts(
    session: Session, run: Run, status: Status | None, before: datetime | None, limit: int
) -> list[Subject]:
    query = select(Attempt).join(Task).where(Task.run_key == run.key)
    if status == "in_progress":
        query = query.where(Attempt.outcome.is_(None))
    elif status:
        query = query.where(Attempt.outcome.in_(o for o in Outcome if _OF_OUTCOME[o] == status))
    query = query.where(Attempt.started_at < before) if before else query
    found = session.scalars(query.order_by(Attempt.started_at.desc()).limit(limit)).all()
    return list(map(subjects.of_attempt, found))


def of_run(session: Session, run: Run) -> dict[str, object]:
    """Its tokens are its attempts', so they are not to be added to those."""
    delivery = session.get(Delivery, run.key)
    pull = delivery and delivery.pull_url
    return _place(run) | {
        "kind": "run",
        "parent": None,
        "title": run.options.goal or None,
        "status": _OF_RUN[run.status],
        "iterations": extensions_of(session, run).fix_cycles,
        "tokens": run.spent_tokens,
        "input_tokens": None,
        "output_tokens": None,
        "final_result": delivery and pull and {"pr_url": pull, "pr_number": delivery.pull_number},
    }


def of_attempt(attempt: Attempt) -> dict[str, object]:
    task, usage = attempt.task, attempt.usage or Usage()
    return _place(task.run) | {
        "kind": "attempt",
        "parent": task.run.run_id,
        "worktree": task.alias,
        "title": f"Attempt {attempt.number} at {task.alias}",
        "status": _OF_OUTCOME[attempt.outcome],
        "iterations": 0,
        "tokens": attempt.spent_tokens,
        "input_tokens": usage.input_tokens + usage.cached_input_tokens,
        "output_tokens": usage.output_tokens,
        "final_result": {"error": cut(attempt.error, 2_000)} if attempt.error else None,
    }


def events(session: Session, row: Run | Attempt) -> list[Recorded[bodies.Event]]:
    query = select(Event).order_by(Event.id.desc()).limit(MOST_SHOWN)
    if isinstance(row, Run):
        query = query.filter_by(run_key=row.key)
    else:
        query = query.filter_by(run_key=row.task.run_key, alias=row.task.alias)
        query = query.where(Event.at >= row.started_at)
        query = query.where(Event.at <= row.ended_at) if row.ended_at else query
    return [
        Recorded(
            None,
            one.at,
            bodies.Event.model_construct(
                phase=one.alias or "run",
                event_type=_OF_EVENT.get(one.kind, "info"),
                message=one.message,
            ),
        )
        for one in reversed(session.scalars(query).all())
    ]


def steps(session: Session, run: Run) -> list[Recorded[bodies.LoggedStep]]:
    query = select(Task).filter_by(run_key=run.key).order_by(Task.position).limit(MOST_SHOWN)
    return [
        Recorded(
            None,
            run.created_at,
            bodies.LoggedStep(
                step_number=task.position + 1,
                title=task.alias,
                description=headline(task.spec.description or task.spec.run or "", 200),
                file_targets=task.writes[:MOST_SHOWN],
                status=_OF_TASK[task.status],
                outcome=task.verdict or (task.commit and task.commit[:10]),
            ),
        )
        for task in session.scalars(query)
    ]


def iterations(session: Session, run: Run) -> list[Recorded[bodies.Iteration]]:
    """A fix task is a delivery's repair, or what a re-check follows first."""
    theirs = select(Task).filter_by(run_key=run.key).order_by(Task.position)
    rechecks = defaultdict[str, list[Task]](list)
    for task in session.scalars(theirs.where(Task.recheck_of.is_not(None))):
        rechecks[task.spec.depends_on[0]].append(task)
    fixes = theirs.where(Task.alias.in_(rechecks) | (Task.purpose == Purpose.REPAIR))
    return [
        _iteration(session, number, fix, rechecks[fix.alias])
        for number, fix in enumerate(session.scalars(fixes).all(), 1)
    ]


def _iteration(
    session: Session, number: int, fix: Task, rechecks: Sequence[Task]
) -> Recorded[bodies.Iteration]:
    checks = [session.get_one(Task, task.recheck_of) for task in rechecks]
    found = [one for check in checks for one in check.findings]
    found += fix.given.findings if fix.given else []
    tries = session.scalars(
        select(Attempt).filter_by(task_id=fix.id).order_by(Attempt.number)
    ).all()
    took = sum((one.ended_at - one.started_at).total_seconds() for one in tries if one.ended_at)
    body = bodies.Iteration(
        iteration_number=number,
        trigger=listed(check.alias for check in checks if check.findings) or "its delivery",
        error_summary=cut("\n".join(one.text for one in found), 4_000),
        result=_result([fix, *rechecks]),
        fix_description=f"{fix.alias}: {headline(fix.spec.description, 400)}",
        files_changed=fix.writes[:MOST_SHOWN],
        duration_seconds=round(took, 1),
    )
    return Recorded(None, tries[0].started_at if tries else fix.run.created_at, body)


def _result(tasks: Sequence[Task]) -> Literal["pass", "fail", "partial"]:
    if any(task.verdict == Verdict.FAIL or task.status in UNDONE for task in tasks):
        return "fail"
    return "pass" if all(task.status == TaskStatus.DONE for task in tasks) else "partial"


def _place(run: Run) -> dict[str, object]:
    return {
        "worktree": run.options.repo or run.options.workspace or run.run_id,
        "ticket": run.options.labels.get("ticket"),
        "branch": run.source.branch if run.source else None,
    }
