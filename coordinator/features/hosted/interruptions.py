"""What becomes of a hosted run whose driver has gone: it is resumed, finalized or archived."""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, and_, select

from coordinator.access import clearance, locating
from coordinator.access.loaders import find_run
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import COORDINATOR, Change
from coordinator.engine.core.queries import has_task, leases_of, live_attempt, tasks_of, wrong_state
from coordinator.engine.lifecycle import endings, line, steering
from coordinator.engine.lifecycle.transaction import changing, changing_run
from coordinator.engine.rules.endings import End
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.features.hosted import driver
from coordinator.features.status import summaries
from coordinator.store.database import clock
from coordinator.store.tables import Run, Scope, Task
from wavelease.api.report import CleanedUp, Outcome, Recovered, RunStatus, RunSummary, TaskStatus
from wavelease.api.wire import CleanupRequest
from wavelease.base.durations import format_duration


def interrupt_idle_runs(backend: Backend, now: datetime) -> None:
    idle_for = backend.settings.idle_after
    idle = and_(_quiet_for(idle_for, now), ~Run.interrupted)
    with backend.database.read() as session:
        found = session.execute(select(Run.key, Run.scope_id).where(idle)).all()
    for key, scope_id in found:
        with changing(backend, COORDINATOR, Scope.id == scope_id) as change:
            if run := change.session.scalar(select(Run).where(Run.key == key, idle)):
                why = f"its driver was quiet for {format_duration(idle_for)}"
                change.record(run, "run.interrupted", f"is interrupted: {why}")
                end_attempts(change, run, Outcome.LOST, why)
                for lease in leases_of(change.session, run):
                    change.ledger.release(lease.owner)
                run.interrupted, run.awaits_reservation = True, False


def resume(backend: Backend, principal: Principal, run_id: str) -> Recovered:
    """Its running tasks can be claimed again, by a driver that has lost track of them."""
    principal.require(Capability.SUBMIT)
    with changing_run(backend, principal, run_id) as (change, run):
        driver.require_driver(principal, run)
        _require_open(run)
        end_attempts(change, run, Outcome.STOPPED, "its run was resumed")
        if run.interrupted and run.options.reserve:
            declared = change.session.scalars(select(Task.writes).filter_by(run_key=run.key))
            line.reserve(change, run, [path for writes in declared for path in writes])
        run.interrupted, run.active_at = False, change.now
        change.record(run, "run.recovered", "was taken up again")
        again = [t.id for t in tasks_of(change.session, run, [TaskStatus.QUEUED]) if t.attempts]
    return Recovered(**dict(summaries.summary(backend, principal, run_id)), reset_task_ids=again)


def finalize(
    backend: Backend, principal: Principal, run_id: str, scope: CleanupRequest | None = None
) -> RunSummary:
    """Cancels what is unfinished, and keeps the results. Safe to repeat."""
    principal.require(Capability.SUBMIT)
    scope = scope or CleanupRequest()
    elsewhere = _in_repository(backend, scope.repo)
    with changing_run(backend, principal, run_id) as (change, run):
        driver.require_hosted(run)
        if run.status in OPEN_RUN:
            if scope.repo or not driver.may_drive(principal, run):
                _require_abandoned(change, run, scope.max_age_seconds, elsewhere)
            _end(change, run, "finalized")
    return summaries.summary(backend, principal, run_id)


def cleanup(
    backend: Backend, principal: Principal, request: CleanupRequest, workspace: str | None = None
) -> CleanedUp:
    """Ends the runs that have been quiet for long. Their history stays."""
    principal.require(Capability.SUBMIT)
    here, age = _in_repository(backend, request.repo), request.max_age_seconds
    with backend.database.read() as session:
        if request.run_id:
            driver.require_hosted(run := find_run(session, principal, request.run_id))
            _require_open(run)
        quiet = select(Run).where(
            Run.tenant == principal.tenant, here, _quiet_for(age, clock(session))
        )
        found = session.scalars(quiet.order_by(Run.active_at))
        ours = [
            run.run_id
            for run in found
            if workspace in (None, run.options.workspace)
            and clearance.sees(session, principal, run)
        ]
    chosen = [request.run_id] if request.run_id else ours
    archived = []
    for run_id in chosen:
        with changing_run(backend, principal, run_id) as (change, run):
            if request.run_id:
                _require_abandoned(change, run, age, here)
            if _is_abandoned(change, run, age, here):  # Its driver may just have come back.
                archived.append(run_id)
                if not request.dry_run:
                    _end(change, run, "archived")
    return CleanedUp(runs=archived, dry_run=request.dry_run)


def end_attempts(change: Change, run: Run, outcome: Outcome, why: str) -> None:
    """They have no worker that could be told to stop."""
    for task in tasks_of(change.session, run, [TaskStatus.RUNNING]):
        endings.end_attempt(change, live_attempt(change.session, task), End(outcome, why))


def _end(change: Change, run: Run, how: str) -> None:
    end_attempts(change, run, Outcome.STOPPED, f"its run was {how}")
    steering.cancel_idle_tasks(change, run)
    failed = has_task(change.session, run, [TaskStatus.FAILED], ~Task.waived)
    change.record(run, f"run.{how}", how)
    endings.end_run(change, run, RunStatus.FAILED if failed else RunStatus.CANCELLED)


def _quiet_for(seconds: float, now: datetime) -> ColumnElement[bool]:
    long_ago = now - timedelta(seconds=seconds)
    return and_(Run.hosted, Run.status.in_(OPEN_RUN), Run.active_at <= long_ago)


def _in_repository(backend: Backend, repo: str | None) -> ColumnElement[bool]:
    return Run.repository == locating.identity(backend, repo) if repo else Run.hosted.is_(True)


def _is_abandoned(change: Change, run: Run, age: float, where: ColumnElement[bool]) -> bool:
    query = select(Run.key).where(Run.key == run.key, where, _quiet_for(age, change.now))
    return change.session.scalar(query) is not None


def _require_abandoned(change: Change, run: Run, age: float, where: ColumnElement[bool]) -> None:
    if not _is_abandoned(change, run, 0, where):
        raise wrong_state(f"Run {run.run_id} is in another repository. Pass that one as `repo`.")
    if not _is_abandoned(change, run, age, where):
        raise wrong_state(
            f"Run {run.run_id} is live: it was active within {format_duration(age)}. "
            "Its own driver can finalize it."
        )


def _require_open(run: Run) -> None:
    if run.status not in OPEN_RUN:
        raise wrong_state(f"Run {run.run_id} is {run.status} already.")
