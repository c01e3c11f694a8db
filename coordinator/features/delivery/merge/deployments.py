"""After the merge: a task that deploys, under an approval of its own, and one that verifies."""

from pydantic import JsonValue
from sqlalchemy import Select, select
from sqlalchemy.orm import Session, aliased

from coordinator.engine.core import decisions, jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.kinds import QUESTION, approval
from coordinator.engine.lifecycle import progress
from coordinator.engine.lifecycle.transaction import changing_for_job
from coordinator.engine.rules.states import IDLE, LIVE, OPEN_RUN
from coordinator.features.delivery.state import records, steps, tasks
from coordinator.features.policy import task_approval
from coordinator.store import backups
from coordinator.store.tables import (
    Attempt,
    Decision,
    Delivery,
    DeliveryStep,
    Given,
    JobKind,
    Purpose,
    Run,
    Task,
    Wait,
)
from wavelease.api.decisions import Answer, DecisionClass, DecisionRequest, Severity
from wavelease.api.delivery import Action, Stage
from wavelease.api.report import Outcome, TaskStatus
from wavelease.errors import Code, WaveleaseError


def _apply(change: Change, decision: Decision, answer: Answer) -> None:
    """A fleet's database is left to its operator's own backups."""
    if (task := decision.task) and answer.option == "approve" and change.backend.database.is_sqlite:
        task.given = (task.given or Given()).model_copy(update={"awaits_backup": True})
        change.add_job(JobKind.BACK_UP, task.run_key, task.run, payload=task.id)
    task_approval.apply(change, decision, answer)


KIND = approval("deploy", apply=_apply)


def back_up(backend: Backend, job: jobs.Taken) -> str:
    try:
        file = backups.back_up(backend.database, backend.settings.backups)
    except OSError as error:
        raise WaveleaseError(Code.UNAVAILABLE, f"Cannot back the database up: {error}") from None
    with changing_for_job(backend, job) as change:
        if jobs.done(change.session, job):
            task = change.session.get_one(Task, job.payload)
            task.given = (task.given or Given()).model_copy(update={"awaits_backup": False})
            change.record(task.run, "database.backed_up", f"backed up as {file.name}", task)
            progress.apply_holds(change, task.run)
    return f"backed up as {file.name}"


def _ask(change: Change, task: Task) -> None:
    session = change.session
    terms, latest = _terms(session, task), _latest(session, task)
    question = f"Deploy run {task.run.run_id}, at {str(terms['commit'])[:10]}?"
    last = session.scalar(select(Attempt).filter_by(task_id=task.id, number=task.attempts))
    if last:
        running = ", and its worker may be running it still" * (last.outcome == Outcome.LOST)
        question += f" Attempt {last.number} ended as {last.outcome}: it may have run in part"
        question += f"{running}."
    if session.scalar(select(DeliveryStep.id).filter_by(run_key=task.run_key, note=steps.UNGATED)):
        question += f" Note that {steps.UNGATED}."
    if terms["rolls_back"]:
        question += " A later merge has been deployed, and this would roll it back."
    request = DecisionRequest(question=question, severity=Severity.HIGH if last else None)
    evidence: dict[str, JsonValue] = {"error": last.error} if last else {}
    decision = decisions.add(change, KIND, request, task.run, task, evidence=evidence)
    decision.context = {**terms, "before": latest[0].commit if latest else None}


def review(change: Change, run: Run) -> None:
    for task in tasks.added_for(change, run, Purpose.DEPLOY) if run.options.deploy else ():
        void_if_outdated(change, task)
        asked = (one for one in decisions.pending(change, run) if one.kind != QUESTION)
        if task.wait == Wait.APPROVAL and not any(one.task_id == task.id for one in asked):
            _ask(change, task)


def void_if_outdated(change: Change, task: Task) -> None:
    decision = _approval(change.session, task)
    if decision is None or (decision.applied and not task.approved_until):
        return
    terms = _terms(change.session, task)
    if changed := [name for name, value in terms.items() if decision.context.get(name) != value]:
        why = f"its terms have changed: {', '.join(changed)}"
        decisions.void(change, decision, why)
        decisions.retire(change, decision, why)
        task.approved_until = None


def begin(change: Change, task: Task) -> None:
    """The claim uses the approval up, so nothing that happens to the attempt can start another."""
    decision, latest = _approval(change.session, task), _latest(change.session, task)
    assert decision is not None
    task.approved_until = None
    target, commit = (str(decision.context[name]) for name in ("target", "commit"))
    before = latest[0].commit if latest else None
    steps.claim(change, task.run, Action.DEPLOY, target, commit, before, approval_id=decision.id)


def end(change: Change, task: Task, outcome: Outcome) -> None:
    if step := steps.under_way(change.session, task.run, Action.DEPLOY):
        worked = outcome == Outcome.SUCCEEDED
        steps.end(step, steps.DONE if worked else steps.FAILED, None if worked else outcome)


def hold(session: Session, task: Task) -> str | None:
    """From the start of a deployment to the end of its verification, no other starts."""
    if task.given and task.given.awaits_backup:
        return "waits for a backup of the local database"
    deploy, verify = aliased(Task), aliased(Task)
    query = _merged_beside(task.run).join(deploy, deploy.run_key == Run.key)
    query = query.join(verify, verify.run_key == Run.key).where(
        deploy.purpose == Purpose.DEPLOY,
        deploy.status.in_((*LIVE, TaskStatus.DONE)),
        verify.purpose == Purpose.VERIFY,
        verify.status.in_((*IDLE, *LIVE)),
    )
    other = session.scalar(query.limit(1))
    return f"waits for the deployment of run {other.run_id} to be verified" if other else None


def wake_others(change: Change, run: Run) -> None:
    for other in change.session.scalars(_merged_beside(run)).all():
        change.review(other)


def _merged_beside(run: Run) -> Select[Run]:
    query = select(Run).join(Delivery, Delivery.run_key == Run.key)
    same = Delivery.tenant == run.tenant, Delivery.repository == run.repository
    return query.where(
        *same, Delivery.stage == Stage.MERGED, Run.key != run.key, Run.status.in_(OPEN_RUN)
    )


def _terms(session: Session, task: Task) -> dict[str, JsonValue]:
    run, delivery = task.run, session.get_one(Delivery, task.run_key)
    step, other = _latest(session, task) or (None, None)
    is_later = (
        other and other.merged_at and other.merged_at > (delivery.merged_at or other.merged_at)
    )
    return {
        "action": "deploy",
        "target": records.place(delivery),
        "commit": delivery.merged_commit,
        "command": task.spec.run,
        "setup": run.options.setup,
        "verify": run.options.deploy.verify if run.options.deploy else None,
        "charter": run.initiative.charter_version if run.initiative else None,
        "rolls_back": step.commit
        if step and is_later and step.commit != delivery.merged_commit
        else None,
    }


def _approval(session: Session, task: Task) -> Decision | None:
    query = select(Decision).filter_by(task_id=task.id, class_=DecisionClass.APPROVAL)
    return session.scalar(query.order_by(Decision.created_at.desc()).limit(1))


def _latest(session: Session, task: Task) -> tuple[DeliveryStep, Delivery] | None:
    """The latest deployment from the same branch of this repository that did not fail."""
    ours = session.get_one(Delivery, task.run_key)
    query = select(DeliveryStep, Delivery).join(Delivery, Delivery.run_key == DeliveryStep.run_key)
    query = query.where(
        records.bound_as(ours),
        DeliveryStep.action == Action.DEPLOY,
        DeliveryStep.outcome.is_distinct_from(steps.FAILED),
    )
    found = session.execute(query.order_by(DeliveryStep.at.desc()).limit(1)).first()
    return (found[0], found[1]) if found else None
