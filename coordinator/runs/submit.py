"""Turns a plan into a run."""

import hashlib
import secrets
from collections.abc import Callable

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from coordinator.access.principal import Capability, Principal
from coordinator.actions import backlog
from coordinator.backend import Backend
from coordinator.delivery import admission
from coordinator.initiatives import members
from coordinator.notifications import targets
from coordinator.runs import history, line, locating, progress
from coordinator.runs.change import Change
from coordinator.runs.growth import NewTasks, budget_columns
from coordinator.runs.states import OPEN_RUN
from coordinator.runs.summaries import summarise
from coordinator.runs.transaction import changing, ensure_scope
from coordinator.store.columns import new_id
from coordinator.store.tables import Run, Scope
from wavelease import repository, tracing
from wavelease.errors import Code, PlanError, Problem, WaveleaseError
from wavelease.levels import Level
from wavelease.plan.model import Plan
from wavelease.report import INTERRUPTED, RunStatus, Submitted
from wavelease.text import counted, listed

_FOR_WORKERS = (
    *("branch", "setup", "budget", "harness", "fix", "max_attempts", "env", "secrets", "copy"),
    *("lease_scope", "project_config"),
)


def submit(
    backend: Backend,
    principal: Principal,
    plan: Plan,
    idempotency_key: str | None = None,
    admit: Callable[[Change, Principal, Run], None] = members.admit,
) -> Submitted:
    """`admit` makes it part of its initiative."""
    principal.require(Capability.SUBMIT)
    run = Run(
        tenant=principal.tenant,
        key=new_id("run"),
        run_id=plan.run_id
        or "".join(secrets.choice("bcdfghjkmnpqrstvwxz234679") for _ in range(9)),
        idempotency_key=idempotency_key,
        fingerprint=_fingerprint(plan),
        submitted_by=principal.actor,
        status=RunStatus.RUNNING,
        level=Level.UNCLASSIFIED,
        trace=tracing.current(),
        hosted=plan.dispatch == "host",
        **budget_columns(plan.budget),
    )
    if earlier := _earlier_submission(backend, principal, run):
        return earlier
    if faults := [Problem(message) for _, message in plan.delivery_faults()]:
        raise PlanError(faults)
    warnings = list(plan._warnings)
    if plan.repo:
        plan = locating.locate(backend, run, plan, warnings)
    run.options = plan = _as_hosted(plan, warnings) if run.hosted else plan
    with backend.database.read() as session:
        targets.require(session, run.tenant, plan.notify)
        scope = _scope_name(session, run, plan, warnings)
    run.scope_id = ensure_scope(backend, run.tenant, scope)
    tasks = NewTasks(run, plan.tasks)
    try:
        with changing(backend, principal.actor, Scope.id == run.scope_id) as change:
            run.created_at = change.now
            if run.hosted:
                run.active_at, run.metered = change.now, False
            admit(change, principal, run)
            sharing = _open_runs_on_branch(change.session, run)
            delivery = admission.prepare(change.session, run, sharing)
            history.add(change.session, run)
            change.record(
                run, "run.submitted", f"submitted with {counted(len(plan.tasks), 'task')}"
            )
            if delivery:
                admission.begin(change, delivery)
            tasks.store(change)
            backlog.note_run(change, run, plan.tasks)
            progress.apply_holds(change, run)
            if plan.reserve:
                line.reserve(change, run, tasks.paths)
            summary = summarise(change.session, run, backend.settings, principal)
    except IntegrityError:
        # The same submission, sent twice at once.
        if earlier := _earlier_submission(backend, principal, run):
            return earlier
        raise
    return Submitted(**summary.model_dump(), warnings=warnings)


def _fingerprint(plan: Plan) -> str:
    return hashlib.sha256(plan.model_dump_json(exclude_defaults=True).encode()).hexdigest()


def _earlier_submission(backend: Backend, principal: Principal, run: Run) -> Submitted | None:
    ours = select(Run).filter_by(tenant=run.tenant)
    with backend.database.read() as session:
        key = run.idempotency_key
        if key and (earlier := session.scalar(ours.filter_by(idempotency_key=key))):
            if earlier.fingerprint != run.fingerprint:
                message = (
                    f"The idempotency key {key!r} was used for another plan: {earlier.run_id}."
                )
                raise WaveleaseError(Code.IDEMPOTENCY_CONFLICT, message)
            return _again(session, backend, principal, earlier)
        if earlier := session.scalar(ours.filter_by(run_id=run.run_id)):
            if (earlier.held_as, earlier.fingerprint) == (INTERRUPTED, run.fingerprint):
                return _again(session, backend, principal, earlier)
            message = f"A run {run.run_id!r} exists. Change `run_id`, or leave it out."
            raise WaveleaseError(Code.ALREADY_EXISTS, message)
    return None


def _again(session: Session, backend: Backend, principal: Principal, run: Run) -> Submitted:
    summary = summarise(session, run, backend.settings, principal)
    return Submitted(**summary.model_dump(), warnings=[])


def _as_hosted(plan: Plan, warnings: list[str]) -> Plan:
    given = plan.model_dump(exclude_defaults=True, exclude={"tasks"})
    if ignored := [name for name in _FOR_WORKERS if name in given]:
        warnings.append(
            f"no worker does a hosted run's tasks, so these do nothing: {listed(ignored)}"
        )
    has_memory = any(task.agent == "memory" for task in plan.tasks)
    return plan.model_copy(update={"reserve": has_memory if plan.reserve is None else plan.reserve})


def _scope_name(session: Session, run: Run, plan: Plan, warnings: list[str]) -> str:
    if run.repository is None:
        return f"workspace {plan.workspace}" if plan.workspace else f"run {run.run_id}"
    if run.source is None:
        return run.repository
    branch = run.source.branch
    sharing = _open_runs_on_branch(session, run)
    if sharing and run.source.reset:
        message = f"Run {sharing[0].run_id} is still open on {branch!r}, so it cannot be reset."
        raise WaveleaseError(Code.INVALID_REPOSITORY, message)
    own_branch = run.source.base not in repository.ref_spellings(branch or "")
    declared = plan.reserve or any(task.writes is not None for task in plan.tasks)
    scope = plan.lease_scope or ("branch" if own_branch and not declared else "repo")
    name = f"{run.repository} on {branch}" if scope == "branch" and branch else run.repository

    # On one branch, runs in different scopes could each start from before the other's change.
    theirs = session.get_one(Scope, sharing[0].scope_id).name if sharing else name
    if theirs != name and plan.lease_scope:
        warnings.append(f"run {sharing[0].run_id} shares the branch, but not this lease scope")
    elif theirs != name and scope == "repo":
        warnings.append(
            f"run {sharing[0].run_id} shares the branch, so this run joins its lease scope, "
            "which is the branch alone"
        )
    return name if plan.lease_scope else theirs


def _open_runs_on_branch(session: Session, run: Run) -> list[Run]:
    if run.source is None or not (run.options.branch or run.options.has_delivery):
        return []
    query = select(Run).filter_by(tenant=run.tenant, repository=run.repository)
    others = session.scalars(query.where(Run.status.in_(OPEN_RUN)))
    return [other for other in others if other.source and other.source.branch == run.source.branch]
