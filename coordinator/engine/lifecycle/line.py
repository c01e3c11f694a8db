"""Moves tasks and runs along as the line for leases moves."""

from collections.abc import Iterable

from broker.leases import Obstacle
from coordinator.engine.core.change import Change
from coordinator.engine.core.dispatch import AHEAD_OF_ALL, unshelve
from coordinator.engine.core.queries import live_attempt
from coordinator.engine.lifecycle import endings, progress
from coordinator.engine.limits.overview import Overview, in_words
from coordinator.engine.rules import landings
from coordinator.engine.rules.endings import End
from coordinator.engine.rules.states import dispatch_of
from coordinator.store.tables import Lease, LeaseState, Run, Task
from wavelease.api.report import Outcome, TaskStatus
from wavelease.base import paths
from wavelease.base.text import counted

CYCLE = "another run has reserved these paths and itself waits for this run's; neither could end"


def advance(change: Change) -> None:
    ledger = change.ledger
    while ledger.woken or ledger.kept_out:
        if ledger.kept_out:
            _refuse_if_deadlocked(change, ledger.get(ledger.kept_out.pop()))
        elif (lease := ledger.get(ledger.woken.pop(0))) and lease.state == LeaseState.IN_LINE:
            _take_turn(change, lease)


def reserve(change: Change, run: Run, wanted: Iterable[str]) -> None:
    """Ask for the run's reservation. None of its tasks starts until that is granted."""
    if declared := paths.minimal(wanted):
        obstacle = change.ledger.ask(run, None, declared)
        run.awaits_reservation = obstacle is not None
        if obstacle:
            change.record(run, "run.waiting", f"waits for {describe(change, run, obstacle)}")


def rejoin(change: Change, run: Run) -> None:
    """Let a run that has stood aside go on."""
    if run.awaits_reservation and (reservation := change.ledger.get(run.key)):
        reserve(change, run, reservation.paths)
    unshelve(change, run)


def give_up(change: Change, task: Task, within: list[str]) -> None:
    """A part of a running task's lease."""
    if lease := change.ledger.get(task.id):
        change.ledger.release_paths(lease, within)
        change.record(task.run, "lease.released", f"released {counted(len(within), 'path')}", task)


def describe(change: Change, run: Run, obstacle: Obstacle) -> str:
    return in_words(change.session.get_one(Lease, obstacle.owner), obstacle.path, run.key)


def _take_turn(change: Change, lease: Lease) -> None:
    run, task = lease.run, lease.task
    if task is None:
        if change.ledger.ask(run, None, lease.paths) is None:
            run.awaits_reservation = False
            change.record(run, "run.reserved", "its paths are reserved")
            unshelve(change, run)
    elif task.status == TaskStatus.LANDING:
        if change.ledger.ask(run, task, lease.paths) is None:
            landings.order(change, live_attempt(change.session, task))
    elif not (dispatch_of(run.options).is_published or _was_just_asked_for(change, task)):
        change.ledger.step_aside(lease)
    elif task.status == TaskStatus.WAITING:
        # Its claim takes the lease. Until then it keeps its place, so it goes out first.
        change.move(task, TaskStatus.QUEUED, "its lease is free")
        task.rank = min(task.rank, AHEAD_OF_ALL + lease.ticket)


def _was_just_asked_for(change: Change, task: Task) -> bool:
    return bool(task.not_before and task.not_before > change.now)


def _refuse_if_deadlocked(change: Change, lease: Lease | None) -> None:
    if lease is None or lease.task is None or not lease.run.options.reserve:
        return
    if not Overview(change.session, change.scope.id).in_a_cycle(lease.run_key, lease.paths):
        return
    if lease.task.status == TaskStatus.LANDING:
        attempt = live_attempt(change.session, lease.task)
        endings.end_attempt(change, attempt, End(Outcome.FAILED, f"its lease was refused: {CYCLE}"))
    elif lease.task.status == TaskStatus.WAITING:
        change.ledger.release(lease.owner)
        progress.fail(change, lease.task, f"its lease was refused: {CYCLE}")
