"""What people do to a delivery: have it looked at, change its commands, merge in their clone."""

from coordinator.access import clearance
from coordinator.access.loaders import reading_run
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import wrong_state
from coordinator.engine.lifecycle.transaction import changing_run
from coordinator.engine.rules.states import LIVE
from coordinator.features.delivery import run_endings, views
from coordinator.features.delivery.merge import approvals, deployments, orders
from coordinator.features.delivery.state import obstacles, records, steps, tasks
from coordinator.features.delivery.state.branch_rules import BranchRules
from coordinator.features.initiatives import holds, members
from coordinator.features.status import summaries
from coordinator.store.tables import Delivery, Purpose, Run
from coordinator.store.tables.deliveries import UNMERGED
from wavelease.api.delivery import Action, Stage, Step
from wavelease.api.report import RunStatus, RunSummary, TaskStatus, TokenKind
from wavelease.api.wire import AmendRequest
from wavelease.base.text import listed
from wavelease.errors import PlanError, Problem
from wavelease.plan.model import Deploy


def refresh(backend: Backend, principal: Principal, run_id: str) -> RunSummary:
    """Look at its branch and pull request now, and not at the next poll."""
    principal.require(Capability.STEER)
    with changing_run(backend, principal, run_id) as (change, run):
        (delivery := _delivery_of(change, run)).aside_until = None
        obstacles.forget_refusal(change, delivery)
        records.wake(change, run)
    return summaries.summary(backend, principal, run_id)


def list_steps(backend: Backend, principal: Principal, run_id: str) -> list[Step]:
    with reading_run(backend, principal, run_id) as (session, run):
        clearance.sees(session, principal, run)  # For the audit: steps hold nothing to mask.
        return views.steps_of(session, run)


def amend(backend: Backend, principal: Principal, run_id: str, request: AmendRequest) -> RunSummary:
    """An approval that showed the old commands is void."""
    principal.require(Capability.SUBMIT)
    with changing_run(backend, principal, run_id) as (change, run):
        members.require_lead(principal, run.initiative, change.now)
        delivery = _delivery_of(change, run)
        run_endings.require_no_merge(change, run)
        is_merged = delivery.stage == Stage.MERGED
        if delivery.stage not in UNMERGED and (request.gate or not is_merged):
            raise wrong_state(f"The work of {run_id} is {delivery.stage}, so it is too late.")
        _set_commands(run, request)
        for purpose, command in {
            Purpose.DEPLOY: request.deploy,
            Purpose.VERIFY: request.verify,
        }.items():
            if command:
                _rewrite_task(change, run, purpose, command)
        changed = listed(request.model_dump(exclude_none=True)) or "nothing"
        change.record(run, "delivery.amended", f"has new commands for: {changed}")
        delivery.version += 1
        if not is_merged:
            approvals.void_if_outdated(change, delivery)
        for task in tasks.added_for(change, run, Purpose.DEPLOY):
            deployments.void_if_outdated(change, task)
            change.review(run)
        records.wake(change, run)
    return summaries.summary(backend, principal, run_id)


def claim_merge(backend: Backend, principal: Principal, run_id: str) -> Step:
    """For a target that is checked out in the caller's clone, where only they may move it."""
    principal.require(Capability.SUBMIT)
    principal.require_kind([TokenKind.HUMAN], "merge in a clone")
    with changing_run(backend, principal, run_id) as (change, run):
        delivery = _delivery_of(change, run)
        if delivery.clone:
            approvals.void_if_outdated(change, delivery)
        may_move = run.status == RunStatus.RUNNING and not holds.of_initiative(run)
        if not (delivery.clone and may_move) or run.cancelling:
            why = delivery.waiting_on or f"it is {delivery.stage}"
            raise wrong_state(f"Run {run_id} is not ready to be merged in a clone: {why}")
        delivery.version += 1
        method = BranchRules().method(run.options.merge_method)
        step = steps.under_way(change.session, run, Action.MERGE) or orders.merge(
            change, delivery, method
        )
        return views.of_step(step)


def _delivery_of(change: Change, run: Run) -> Delivery:
    if delivery := records.of(change.session, run):
        return delivery
    raise wrong_state(f"Run {run.run_id} only leaves a branch; its plan has no `deliver`.")


def _set_commands(run: Run, request: AmendRequest) -> None:
    deploy = run.options.deploy or (Deploy(run=request.deploy) if request.deploy else None)
    if deploy:
        commands = {"run": request.deploy or deploy.run, "verify": request.verify or deploy.verify}
        deploy = deploy.model_copy(update=commands)
    elif request.verify:
        raise PlanError([Problem("'verify' needs a deployment command")])
    changes = {"gate": request.gate or run.options.gate, "deploy": deploy}
    run.options = run.options.model_copy(update=changes)
    if faults := [Problem(message) for _, message in run.options.mismatches()]:
        raise PlanError(faults)


def _rewrite_task(change: Change, run: Run, purpose: Purpose, command: str) -> None:
    for task in tasks.added_for(change, run, purpose):
        if task.status in (*LIVE, TaskStatus.DONE):
            raise wrong_state(f"Task {task.alias!r} is {task.status}, so it is too late.")
        task.spec = task.spec.model_copy(update={"run": command})
