"""Pause, resume, cancel and retry."""

from collections.abc import Sequence

from sqlalchemy import select, update

from coordinator.access.principal import Capability, Principal
from coordinator.backend import Backend
from coordinator.runs import endings, line, reports
from coordinator.runs.change import Change
from coordinator.runs.queries import downstream, find_task, live_attempt, queues_of
from coordinator.runs.states import IDLE, OPEN_RUN, UNDONE
from coordinator.runs.transaction import changing_run
from coordinator.store.tables import Job, Lease, LeaseState, Run, Task
from wavelease.errors import Code, WaveleaseError
from wavelease.report import Outcome, RunStatus, RunSummary, TaskStatus

MANUAL = "manual"


def pause(backend: Backend, principal: Principal, run_id: str) -> RunSummary:
    """Start nothing new. Attempts that are running end, and land."""
    principal.require(Capability.STEER)
    with changing_run(backend, principal, run_id) as (change, run):
        _require_open(run, "paused")
        if run.status == RunStatus.RUNNING:
            pause_run(change, run, MANUAL, "paused")
    return reports.summary(backend, principal, run_id)


def resume(backend: Backend, principal: Principal, run_id: str) -> RunSummary:
    principal.require(Capability.STEER)
    with changing_run(backend, principal, run_id) as (change, run):
        _require_open(run, "resumed")
        if run.status == RunStatus.PAUSED:
            resume_run(change, run, "resumed")
    return reports.summary(backend, principal, run_id)


def cancel(backend: Backend, principal: Principal, run_id: str) -> RunSummary:
    """The run is cancelled once its running attempts have stopped and its landings have ended."""
    principal.require(Capability.STEER)
    with changing_run(backend, principal, run_id) as (change, run):
        if run.status != RunStatus.CANCELLED and not run.cancelling:
            _require_open(run, "cancelled")
            cancel_run(change, run)
    return reports.summary(backend, principal, run_id)


def retry(backend: Backend, principal: Principal, run_id: str, alias: str | None) -> RunSummary:
    """Give what failed or was cancelled a fresh set of attempts, and revive what depends on it."""
    principal.require(Capability.RETRY)
    with changing_run(backend, principal, run_id) as (change, run):
        if run.cancelling:
            raise _wrong_state(f"Run {run_id} is being cancelled. Retry when that is done.")
        if run.discarded:
            raise _wrong_state(f"Run {run_id} is being removed by `gc`.")
        undone = _tasks(change, run, UNDONE)
        chosen = undone if alias is None else _with_dependents(change, run, alias)
        if not chosen:
            raise _wrong_state(f"Run {run_id} has no failed or cancelled task to retry.")
        reopened = run.status not in OPEN_RUN
        if reopened:
            change.move_run(run, RunStatus.RUNNING, "reopened to retry")
        _revive(change, chosen, {task.alias for task in undone})
        if reopened and run.options.reserve:
            line.reserve(
                change, run, (p for task in _tasks(change, run, IDLE) for p in task.writes)
            )
    return reports.summary(backend, principal, run_id)


def pause_run(change: Change, run: Run, reason: str, message: str) -> None:
    change.move_run(run, RunStatus.PAUSED, message)
    run.pause_reason = reason
    for lease in _leases(change, run):
        line.step_aside(change, lease)


def resume_run(change: Change, run: Run, message: str) -> None:
    change.move_run(run, RunStatus.RUNNING, message)
    if run.awaits_reservation and (reservation := change.ledger.get(run.key)):
        line.reserve(change, run, reservation.paths)
    change.queues.update(queues_of(change.session, run))


def cancel_run(change: Change, run: Run) -> None:
    run.cancelling = True
    change.record(run, "run.cancelling", "is being cancelled")
    for lease in _leases(change, run):
        if lease.state == LeaseState.HELD:
            continue
        if lease.task and lease.task.status == TaskStatus.LANDING:
            # No lander has been told of it, so there is no landing to wait for.
            attempt = live_attempt(change.session, lease.task)
            endings.end_attempt(change, attempt, Outcome.STOPPED, "the run was cancelled")
        else:
            change.ledger.release(lease.owner)
    for task in _tasks(change, run, IDLE):
        change.move(task, TaskStatus.CANCELLED, "cancelled")
    for task in _tasks(change, run, [TaskStatus.LANDING]):
        if task.note:  # Its landing is held up. The next try gives it up, so make that now.
            job = update(Job).filter_by(subject=live_attempt(change.session, task).id)
            change.session.execute(job.values(due_at=change.now))


def _with_dependents(change: Change, run: Run, alias: str) -> list[Task]:
    task = find_task(change.session, run, alias)
    if task.status not in UNDONE:
        raise _wrong_state(f"Task {alias!r} is {task.status}; only what did not finish is retried.")
    return [task, *(t for t in downstream(change.session, task) if t.status in UNDONE)]


def _revive(change: Change, tasks: Sequence[Task], undone: set[str]) -> None:
    """`tasks` are in the order of their waves. One that needs an undone task stays as it is."""
    for number, task in enumerate(tasks):
        if needs := next((name for name in task.spec.depends_on if name in undone), None):
            if number == 0:
                raise _wrong_state(f"Task {task.alias!r} depends on {needs!r}. Retry that.")
            continue
        undone.discard(task.alias)
        task.forgiven = task.attempts
        change.move(task, TaskStatus.PENDING if task.unmet else TaskStatus.QUEUED, "retried")


def _tasks(change: Change, run: Run, statuses: Sequence[TaskStatus]) -> Sequence[Task]:
    query = select(Task).where(Task.run_key == run.key, Task.status.in_(statuses))
    return change.session.scalars(query.order_by(Task.wave, Task.position)).all()


def _leases(change: Change, run: Run) -> Sequence[Lease]:
    """Youngest first: those at the back of the line wake nobody when they leave it."""
    query = select(Lease).filter_by(run_key=run.key).order_by(Lease.ticket.desc())
    return change.session.scalars(query).all()


def _require_open(run: Run, verb: str) -> None:
    if run.status not in OPEN_RUN or run.cancelling:
        state = "being cancelled" if run.cancelling else run.status
        raise _wrong_state(f"Run {run.run_id} is {state}, so it cannot be {verb}.")


def _wrong_state(message: str) -> WaveleaseError:
    return WaveleaseError(Code.INVALID_RUN_STATE, message)
