"""What a worker and its agent are told about an attempt."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from coordinator.runs.change import Change
from coordinator.runs.reports import saved_ref
from coordinator.store.tables import Attempt, Dependency, Task
from wavelease.durations import parse_duration
from wavelease.wire import Assignment, Context, PredecessorOutput, PreviousAttempt, TaskContext

# The characters that all of a task's predecessors' results may take up together.
_RESULTS_BUDGET = 16_000_000
_HEARTBEATS_PER_DEADLINE = 5


def assignment(change: Change, attempt: Attempt, token: str) -> Assignment:
    task = attempt.task
    run, spec = task.run, task.spec
    return Assignment(
        attempt_id=attempt.id,
        number=attempt.number,
        token=token,
        run_id=run.run_id,
        run_key=run.key,
        role=task.role,
        source=run.source,
        copy_files=run.options.copy_files,
        setup=run.options.setup,
        command=spec.run,
        verify=spec.verify,
        timeout=parse_duration(spec.timeout),
        env=run.options.env | spec.env,
        secrets=run.options.secrets,
        heartbeat_interval=change.settings.lost_after / _HEARTBEATS_PER_DEADLINE,
        context=context(change.session, attempt),
    )


def context(session: Session, attempt: Attempt) -> Context:
    task = attempt.task
    return Context(
        task=TaskContext(
            task_id=task.id,
            alias=task.alias,
            agent=task.spec.agent,
            description=task.spec.description,
            goal=task.run.options.goal,
            writes=task.writes,
        ),
        predecessor_outputs=_predecessor_outputs(session, task),
        previous_attempt=_previous_attempt(session, attempt),
    )


def _predecessor_outputs(session: Session, task: Task) -> list[PredecessorOutput]:
    if not task.spec.depends_on:
        return []
    share = _RESULTS_BUDGET // len(task.spec.depends_on)
    query = (
        select(Task, func.substr(Task.result, 1, share + 1))
        .join(Dependency, Dependency.needs_id == Task.id)
        .where(Dependency.task_id == task.id)
        .order_by(Task.position)
    )
    return [
        PredecessorOutput(
            task_id=other.id,
            alias=other.alias,
            agent=other.spec.agent,
            status=other.status,
            result=f"{result[:share]}\n[the rest is cut]" if len(result or "") > share else result,
        )
        for other, result in session.execute(query)
    ]


def _previous_attempt(session: Session, attempt: Attempt) -> PreviousAttempt | None:
    if attempt.number == 1:
        return None
    query = select(Attempt).filter_by(task_id=attempt.task.id, number=attempt.number - 1)
    last = session.scalars(query).one()
    return PreviousAttempt(
        number=last.number, outcome=last.outcome, error=last.error, saved_ref=saved_ref(last)
    )
