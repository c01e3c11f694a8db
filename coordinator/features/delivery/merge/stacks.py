"""Holds a stacked run until the run below it has its work done."""

from coordinator.engine.core import decisions
from coordinator.engine.core.change import Change
from coordinator.engine.core.kinds import approval
from coordinator.engine.lifecycle import progress, steering
from coordinator.features.delivery.merge import approvals
from coordinator.features.delivery.state import records
from coordinator.features.delivery.state.messages import Waits
from coordinator.store.tables import Delivery, Run
from coordinator.store.tables.deliveries import IN_QUEUE
from wavelease.api.decisions import DecisionRequest
from wavelease.api.delivery import Stage
from wavelease.api.report import RunStatus
from wavelease.base.text import listed
from wavelease.git import refs

DEEPEST = 4
KIND = approval("stack")


def let_start(change: Change, delivery: Delivery) -> Waits:
    run, below = delivery.run, list(records.below(change.session, delivery))
    if len(below) >= DEEPEST and (waits := _ask_about_depth(change, delivery, below)):
        return waits
    if below and not _has_its_work(change, below[0]):
        reason = f"waits for run {below[0].run_id}, which it is stacked on"
        return Waits(reason, for_a_person=True, behind=below[0].key)

    assert run.source is not None
    base = branch_of(below[0]) if below else delivery.target
    run.source = run.source.model_copy(
        update={"base": base if base == "HEAD" else refs.branch(base)}
    )
    if delivery.approval and not delivery.approval.closed_at:
        decisions.retire(change, delivery.approval, "the stack is no longer that deep")
    delivery.approval = None
    records.move(change, delivery, Stage.WORKING, f"starts from {base}")
    progress.apply_holds(change, run)
    return Waits()


def branch_of(run: Run) -> str:
    assert run.source is not None
    assert run.source.branch is not None
    return run.source.branch


def _has_its_work(change: Change, run: Run) -> bool:
    theirs = records.of(change.session, run)
    return run.status == RunStatus.COMPLETED or bool(theirs and theirs.stage in IN_QUEUE)


def _ask_about_depth(change: Change, delivery: Delivery, below: list[Run]) -> Waits | None:
    run, decision = delivery.run, delivery.approval
    if decision and decision.answer and decision.answer.option == "approve":
        return None
    if decision is None or approvals.has_lapsed(decision, change.now):
        request = DecisionRequest(
            question=f"Run {run.run_id} makes a stack of {len(below) + 1} unmerged runs, and the "
            f"limit is {DEEPEST}. May it start?",
            context={"action": "stack", "below": listed(one.run_id for one in below)},
        )
        delivery.approval = decisions.add(change, KIND, request, run)
    elif refused := approvals.refusal(decision, change.now):
        steering.cancel(change, run, f"so deep a stack was {refused}")
        return Waits()
    return Waits(f"waits for approval of a stack more than {DEEPEST} deep", for_a_person=True)
