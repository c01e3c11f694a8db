"""Pause, resume, cancel and close."""

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core import decisions
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.queries import has_task, wrong_state
from coordinator.engine.lifecycle import endings, steering
from coordinator.engine.lifecycle.transaction import changing_run
from coordinator.engine.rules.states import LIVE, OPEN_RUN
from coordinator.features.status import inbox, summaries
from coordinator.store.tables import Run
from wavelease.api.report import INTERRUPTED, MANUAL, Closed, RunStatus, RunSummary
from wavelease.api.wire import CloseRequest


def pause(
    backend: Backend, principal: Principal, run_id: str, interrupted: bool = False
) -> RunSummary:
    """Start nothing new. Attempts that are running end, and land."""
    principal.require(Capability.STEER)
    with changing_run(backend, principal, run_id) as (change, run):
        _require_open(run, "paused")
        run.held_as = (run.held_as or INTERRUPTED) if interrupted else MANUAL
        steering.update_pause(change, run)
    return summaries.summary(backend, principal, run_id)


def resume(backend: Backend, principal: Principal, run_id: str) -> RunSummary:
    principal.require(Capability.STEER)
    with changing_run(backend, principal, run_id) as (change, run):
        _require_open(run, "resumed")
        decision = steering.pausing_decision(change, run)
        if decision and not decision.closed_at:
            command = inbox.view(change.session, decision, principal, change.now).command
            raise wrong_state(
                f"Run {run_id} is paused by a {decision.class_} decision, which `resume` does not "
                f"lift. Answer it: {command}"
            )
        run.held_as = None
        steering.update_pause(change, run)
    return summaries.summary(backend, principal, run_id)


def cancel(backend: Backend, principal: Principal, run_id: str) -> RunSummary:
    """The run is cancelled once its running attempts have stopped and its landings have ended."""
    principal.require(Capability.STEER)
    with changing_run(backend, principal, run_id) as (change, run):
        if run.status != RunStatus.CANCELLED and not run.cancelling:
            _require_open(run, "cancelled")
            steering.cancel(change, run)
    return summaries.summary(backend, principal, run_id)


def close(backend: Backend, principal: Principal, run_id: str, request: CloseRequest) -> Closed:
    """End a run as it stands. What has not started is cancelled."""
    principal.require(Capability.STEER)
    with changing_run(backend, principal, run_id) as (change, run):
        _require_open(run, "closed")
        still_open = [
            inbox.view(change.session, d, principal, change.now)
            for d in decisions.unanswered(change, run)
        ]
        if request.status == "cancelled":
            steering.cancel(change, run)
        elif has_task(change.session, run, LIVE):
            raise wrong_state(f"Run {run_id} has a live attempt. Pause it and wait, or cancel it.")
        else:
            for feature in change.features:
                feature.run_abandoned(change, run, "the run was closed")
            steering.cancel_idle_tasks(change, run)
            endings.end_run(change, run, RunStatus.COMPLETED)
    return Closed(**dict(summaries.summary(backend, principal, run_id)), open_decisions=still_open)


def _require_open(run: Run, verb: str) -> None:
    if run.status not in OPEN_RUN or run.cancelling:
        state = "being cancelled" if run.cancelling else run.status
        raise wrong_state(f"Run {run.run_id} is {state}, so it cannot be {verb}.")
