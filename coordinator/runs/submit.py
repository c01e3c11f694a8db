"""Turns a plan into a run."""

import hashlib
import secrets

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from coordinator.access.principal import Capability, Principal
from coordinator.backend import Backend
from coordinator.notifications import targets
from coordinator.runs import line
from coordinator.runs.growth import NewTasks, budget_columns
from coordinator.runs.states import OPEN_RUN
from coordinator.runs.summaries import summarise
from coordinator.runs.transaction import changing, ensure_scope
from coordinator.store.columns import new_id
from coordinator.store.tables import Run, Scope
from wavelease import repository
from wavelease.errors import Code, WaveleaseError
from wavelease.git import GitError, is_url
from wavelease.plan import roster_file
from wavelease.plan.loader import load_roster
from wavelease.plan.model import Plan, Roster
from wavelease.report import RunStatus, Submitted
from wavelease.text import counted
from wavelease.wire import Source


def submit(
    backend: Backend, principal: Principal, plan: Plan, idempotency_key: str | None = None
) -> Submitted:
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
        **budget_columns(plan.budget),
    )
    if earlier := _earlier_submission(backend, run):
        return earlier
    warnings = list(plan._warnings)
    if plan.repo:
        plan = _locate(backend, run, plan, warnings)
    run.options = plan
    tasks = NewTasks(run, plan.tasks)
    with backend.database.read() as session:
        targets.require(session, run.tenant, plan.notify)
        scope = _scope_name(session, run, plan, warnings)
    run.scope_id = ensure_scope(backend, run.tenant, scope)
    try:
        with changing(backend, principal.actor, Scope.id == run.scope_id) as change:
            run.created_at = change.now
            change.session.add(run)
            change.record(
                run, "run.submitted", f"submitted with {counted(len(plan.tasks), 'task')}"
            )
            tasks.store(change)
            if plan.reserve:
                line.reserve(change, run, tasks.paths)
            summary = summarise(change.session, run)
    except IntegrityError:
        # The same submission, sent twice at once.
        if earlier := _earlier_submission(backend, run):
            return earlier
        raise
    return Submitted(**summary.model_dump(), warnings=warnings)


def _fingerprint(plan: Plan) -> str:
    return hashlib.sha256(plan.model_dump_json(exclude_defaults=True).encode()).hexdigest()


def _earlier_submission(backend: Backend, run: Run) -> Submitted | None:
    ours = select(Run).filter_by(tenant=run.tenant)
    with backend.database.read() as session:
        key = run.idempotency_key
        if key and (earlier := session.scalar(ours.filter_by(idempotency_key=key))):
            if earlier.fingerprint != run.fingerprint:
                message = (
                    f"The idempotency key {key!r} was used for another plan: {earlier.run_id}."
                )
                raise WaveleaseError(Code.IDEMPOTENCY_CONFLICT, message)
            return Submitted(**summarise(session, earlier).model_dump(), warnings=[])
        if session.scalar(ours.filter_by(run_id=run.run_id)):
            message = f"A run {run.run_id!r} exists. Change `run_id`, or leave it out."
            raise WaveleaseError(Code.ALREADY_EXISTS, message)
    return None


def _locate(backend: Backend, run: Run, plan: Plan, warnings: list[str]) -> Plan:
    """Fill in the run's source. Returns the plan with its repository's agents."""
    assert plan.repo is not None
    if not is_url(plan.repo) and not backend.settings.local_repos:
        raise WaveleaseError(
            Code.INVALID_REPOSITORY,
            f"{plan.repo} is a local path, which a remote coordinator's workers cannot see. "
            "Push to a remote that they can reach, and give its URL as `repo` or with --repo.",
        )
    branch = plan.landing_branch(run.run_id)
    found = repository.inspect(plan, branch)
    plan = plan._with_roster(_roster(found))
    if branch != (branch := plan.landing_branch(run.run_id)):  # The roster has changed a role.
        found = repository.inspect(plan, branch)
    warnings += found.warnings
    run.repository = found.identity
    run.source = Source(
        location=found.location,
        base=found.base,
        branch=branch or plan.branch,
        creates_branch=branch is not None,
        reset=plan.branch_mode == "reset",
        working_tree=str(found.working_tree) if found.working_tree else None,
    )
    return plan


def _roster(found: repository.Repository) -> Roster:
    try:
        file = roster_file.read_once(found.location, found.commit) if found.commit else None
    except GitError as error:
        message = f"Cannot read {found.location} at {found.base}: {error}"
        raise WaveleaseError(Code.INVALID_REPOSITORY, message) from None
    return load_roster(file)


def _scope_name(session: Session, run: Run, plan: Plan, warnings: list[str]) -> str:
    if run.source is None or run.repository is None:
        return f"workspace {plan.workspace}" if plan.workspace else f"run {run.run_id}"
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
    if run.source is None or not run.options.branch:
        return []
    query = select(Run).filter_by(tenant=run.tenant, repository=run.repository)
    others = session.scalars(query.where(Run.status.in_(OPEN_RUN)))
    return [other for other in others if other.source and other.source.branch == run.source.branch]
