"""A driver takes a hosted run's tasks, and gives their results."""

import secrets
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from coordinator.access import tokens
from coordinator.access.loaders import find_run, reading_run
from coordinator.access.principal import ATTEMPT, Capability, Principal
from coordinator.engine.attempts import claim as claiming
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import live_attempt, tasks_of, wrong_state
from coordinator.engine.lifecycle import endings, line, progress
from coordinator.engine.lifecycle.transaction import changing_run
from coordinator.engine.limits import locks
from coordinator.engine.limits.overview import Overview
from coordinator.engine.rules.claims import Situation
from coordinator.engine.rules.endings import End
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.features import predecessors
from coordinator.features.agents import own_attempt, subtasks
from coordinator.features.hosted import driver
from coordinator.features.hosted.views import (
    Assigned,
    Blocked,
    Claimed,
    DriverContext,
    HeldPaths,
    Submission,
)
from coordinator.features.knowledge import lessons
from coordinator.features.policy import asking
from coordinator.features.status.waiting import Reasons
from coordinator.store.tables import LeaseState, Task
from wavelease.api import answers
from wavelease.api.report import Outcome, RunStatus, Subtask, TaskStatus
from wavelease.api.wire import MAX_RESULT, SubtaskRequest
from wavelease.base.text import cut, storable
from wavelease.errors import Code, WaveleaseError, invalid
from wavelease.plan.briefs import brief
from wavelease.plan.roster import Role

# A hosted attempt has no heartbeat. It is its run that goes idle.
_NO_DEADLINE = datetime(9000, 1, 1, tzinfo=UTC)
_PLACE_KEPT = timedelta(seconds=30)


def ready(backend: Backend, principal: Principal, run_id: str) -> list[Assigned]:
    principal.require(Capability.SUBMIT)
    with backend.database.read() as session:
        run = find_run(session, principal, run_id)
        driver.require_driver(principal, run)
        return [Assigned.of(task) for task in tasks_of(session, run, [TaskStatus.QUEUED])]


def get_context(backend: Backend, principal: Principal, run_id: str, name: str) -> DriverContext:
    with reading_run(backend, principal, run_id, content=True) as (session, run):
        task = driver.task_in(session, run, name)
        return DriverContext(
            task=Assigned.of(task),
            goal=task.run.options.goal or None,
            predecessor_outputs=predecessors.outputs(predecessors.of(session, task)),
            answers=asking.answers(session, task) or None,
        )


def claim(backend: Backend, principal: Principal, run_id: str, name: str) -> Claimed | Blocked:
    with driver.driving(backend, principal, run_id) as (change, run):
        task = driver.task_in(change.session, run, name)
        if blocked := _not_ready(change, task) or _lock(change, task) or _lease(change, task):
            locks.release(change, task)  # A driver may never come back.
            return blocked
        who = {"worker": principal.actor, "token_hash": tokens.digest(secrets.token_hex())}
        # It takes up no worker, so it counts toward none of the fleet's ceilings.
        claiming.start(change, task, Situation(), [], **who).deadline = _NO_DEADLINE
        lease = HeldPaths(paths=change.ledger.held(task))
        return Claimed.model_validate(
            dict(Assigned.of(task), status=task.status, started_at=change.now, lease=lease)
        )


def submit_result(
    backend: Backend, principal: Principal, run_id: str, name: str, result: str, success: bool
) -> Submission:
    """Safe to repeat."""
    status, text = TaskStatus.DONE if success else TaskStatus.FAILED, storable(result)
    unfit = _why_unfit(backend, principal, run_id, name, text) if success else None
    with driver.driving(backend, principal, run_id) as (change, run):
        task = driver.task_in(change.session, run, name)
        if task.status != status or task.result != cut(text, MAX_RESULT):
            _require_claimed(task)
            if unfit:
                message = f"Nothing was submitted, as {unfit}. Correct it, and submit it again."
                raise invalid(message)
            _record(task, text)
            outcome = Outcome.SUCCEEDED if success else Outcome.FAILED
            attempt = live_attempt(change.session, task)
            if success:
                lessons.remember(change, attempt)
            endings.end_attempt(change, attempt, End(outcome, None if success else text))
        ended_at = live_attempt(change.session, task).ended_at
        return Submission(task_id=task.id, status=task.status, completed_at=ended_at)


def as_its_attempt(backend: Backend, principal: Principal, run_id: str, name: str) -> Principal:
    """For leases and passes, a driver does what a fleet's agent does under its attempt's token."""
    with driver.driving(backend, principal, run_id) as (change, run):
        task = driver.task_in(change.session, run, name)
        _require_claimed(task)
        return Principal(run.tenant, ATTEMPT, live_attempt(change.session, task).id)


def track_subtask(
    backend: Backend, principal: Principal, run_id: str, request: SubtaskRequest
) -> Subtask:
    principal.require(Capability.SUBMIT)
    with changing_run(backend, principal, run_id) as (change, run):
        if run.hosted:
            driver.require_driver(principal, run)
            driver.note_activity(change, run)
        return subtasks.track(change, run, request)


def _not_ready(change: Change, task: Task) -> Blocked | None:
    run, session = task.run, change.session
    if run.status not in OPEN_RUN:
        raise wrong_state(f"Run {run.run_id} is {run.status}. Call create_graph for more work.")
    if task.status == TaskStatus.RUNNING:
        raise wrong_state(f"Task {task.alias!r} is claimed already. End it with submit_result.")
    if task.status not in (TaskStatus.QUEUED, TaskStatus.BLOCKED):
        why = Reasons(session, run).of(task) if task.unmet else f"is {task.status}"
        raise wrong_state(f"Task {task.alias!r} {why}. Claim what get_ready_tasks gives.")
    if task.status == TaskStatus.BLOCKED or progress.hold_for_a_person(change, task):
        return Blocked(task_id=task.id, reason=Reasons(session, run).of(task) or "")
    if run.status == RunStatus.PAUSED:
        return Blocked(task_id=task.id, reason=f"the run is paused ({run.pause_reason})")
    if (most := run.options.max_parallel) and run.running >= most:
        return Blocked(task_id=task.id, reason=f"the run may run {most} at once")
    return None


def _lock(change: Change, task: Task) -> Blocked | None:
    if obstacle := locks.ask(change, task):
        return Blocked(task_id=task.id, reason=f"waits for {obstacle}; claim it again later")
    return None


def _lease(change: Change, task: Task) -> Blocked | None:
    run, ledger = task.run, change.ledger
    reservation = ledger.get(run.key) if run.awaits_reservation else None
    obstacle = ledger.ask(run, None, reservation.paths) if reservation else None
    run.awaits_reservation = obstacle is not None
    if obstacle is None and task.writes:
        asked_before = ledger.get(task.id) is not None
        if obstacle := ledger.ask(run, task, task.writes):
            _refuse_a_cycle(change, task)
            # A driver may never come back, so only one that keeps asking holds a place in line.
            task.not_before = change.now + _PLACE_KEPT if asked_before else None
            lease = ledger.get(task.id)
            if lease and lease.state == LeaseState.IN_LINE and not asked_before:
                ledger.step_aside(lease)
    if obstacle is None:
        return None
    reason = f"waits for {line.describe(change, run, obstacle)}; claim it again later"
    return Blocked(task_id=task.id, reason=reason, held_by=own_attempt.held_by(change, obstacle))


def _refuse_a_cycle(change: Change, task: Task) -> None:
    overview = Overview(change.session, change.scope.id) if task.run.options.reserve else None
    if overview and overview.in_a_cycle(task.run_key, task.writes):
        raise WaveleaseError(Code.LEASE_CYCLE, f"The lease is refused: {line.CYCLE}.")


def _require_claimed(task: Task) -> None:
    if task.status != TaskStatus.RUNNING:
        hint = "Call claim_task first." if task.status == TaskStatus.QUEUED else "See get_report."
        state = "not claimed" if task.status == TaskStatus.QUEUED else task.status
        raise wrong_state(f"Task {task.alias!r} is {state}. {hint}")


def _why_unfit(
    backend: Backend, principal: Principal, run_id: str, name: str, text: str
) -> str | None:
    """Under no lock, as this can take seconds."""
    principal.require(Capability.SUBMIT)
    with backend.database.read() as session:
        task = driver.task_in(session, find_run(session, principal, run_id), name)
        schema = brief(task.run.options, task.spec).result_schema
    try:
        if schema is not None:
            answers.require_fit(text, schema)
    except answers.Unreadable as problem:
        return str(problem)
    return None


def _record(task: Task, text: str) -> None:
    task.result = cut(text, MAX_RESULT)
    if task.role == Role.CHECKER:
        with suppress(answers.Unreadable):  # Here `success` is all that a driver has to give.
            answer = answers.read(task.result, is_checker=True, schema=None)
            task.verdict = answer.verdict
            task.findings = [f.model_copy(update={"checker": task.alias}) for f in answer.findings]
