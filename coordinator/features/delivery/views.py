"""Shows a delivery and its steps."""

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from coordinator.access.clearance import MASKED
from coordinator.engine.core.jobs import under_way
from coordinator.features.delivery.merge import approvals
from coordinator.features.delivery.state import records, steps
from coordinator.store.database import clock
from coordinator.store.tables import Delivery, DeliveryStep, Job, JobKind, Run
from wavelease.api import delivery as view
from wavelease.api.delivery import Action
from wavelease.git import refs


def of_delivery(session: Session, delivery: Delivery) -> view.DeliveryReport:
    options, approval = delivery.run.options, delivery.approval
    approval = approval if approval and approval.kind == approvals.KIND.name else None
    approver = approval.closed_by if approval and approval.answer else None
    is_approved = approval and approval.answer and approval.answer.option == "approve"
    looks = exists().where(Job.subject == delivery.run_key, Job.kind == JobKind.DELIVER)
    return view.DeliveryReport(
        deliver=options.deliver,
        stage=delivery.stage,
        waiting_on=delivery.waiting_on,
        looking=bool(session.scalar(select(looks.where(under_way(clock(session)))))),
        repository=records.place(delivery),
        target=delivery.target,
        stack_on=options.stack_on,
        commit=delivery.commits[0] if delivery.commits else None,
        head=delivery.head,
        checks=delivery.checks,
        reviews=[
            one.model_copy(update={"stale": one.commit not in delivery.commits})
            for one in delivery.reviews
        ],
        gate=options.gate,
        deploy=options.deploy.run if options.deploy else None,
        verify=options.deploy.verify if options.deploy else None,
        approval=approval.id if approval else None,
        approved_by=approver if is_approved else None,
        clone=delivery.clone,
        merged_commit=delivery.merged_commit,
    )


def masked(report: view.DeliveryReport) -> view.DeliveryReport:
    hidden = {name: getattr(report, name) and MASKED for name in ("gate", "deploy", "verify")}
    return report.model_copy(update=hidden)


def steps_of(session: Session, run: Run) -> list[view.Step]:
    if not run.options.has_delivery:
        return []
    query = (
        select(DeliveryStep).filter_by(run_key=run.key).order_by(DeliveryStep.at, DeliveryStep.id)
    )
    return [of_step(step) for step in session.scalars(query)]


def of_step(step: DeliveryStep) -> view.Step:
    has_ref = (step.action, step.outcome) == (Action.UPDATE, steps.DONE)
    shared = ("action", "method", "target", "commit", "before", "reason", "outcome", "note", "at")
    return view.Step(
        step_id=step.id,
        approval=step.approval_id,
        recovery_ref=refs.recovery(step.id) if has_ref else None,
        **{name: getattr(step, name) for name in shared},
    )
