"""Turns a plan into a run."""

import hashlib
import secrets
from collections.abc import Callable

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from coordinator.access import locating
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Added
from coordinator.engine.core.queries import open_runs_on_branch
from coordinator.engine.lifecycle import line, progress
from coordinator.engine.lifecycle.new_tasks import NewTasks, budget_columns
from coordinator.engine.lifecycle.transaction import changing, ensure_scope
from coordinator.engine.rules.states import dispatch_of
from coordinator.features.status.summaries import summarise
from coordinator.store.columns import new_id
from coordinator.store.tables import Label, Run, Scope
from wavelease.api.report import INTERRUPTED, RunStatus, Submitted
from wavelease.base import tracing
from wavelease.base.levels import Level
from wavelease.base.text import counted
from wavelease.errors import Code, WaveleaseError
from wavelease.git import repository
from wavelease.plan.loader import Plan
from wavelease.plan.model import Commit


def submit(
    backend: Backend,
    principal: Principal,
    plan: Plan,
    idempotency_key: str | None = None,
    place: Callable[[Change, Run], None] | None = None,
    needs: Capability = Capability.SUBMIT,
) -> Submitted:
    """`place` is for a feature that submits a run of its own, and comes before the hooks."""
    principal.require(needs)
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
        **budget_columns(plan.budget),
    )
    if earlier := _earlier_submission(backend, principal, run):
        return earlier
    warnings = list(plan._warnings)
    for feature in backend.features:
        plan = feature.prepare(run, plan, warnings)
    if plan.repo and dispatch_of(plan).has_checkouts:
        plan = locating.locate(backend, run, plan, warnings)
    run.options = plan
    with backend.database.read() as session:
        scope = _scope_name(session, run, plan, warnings)
    run.scope_id = ensure_scope(backend, run.tenant, scope)
    tasks = NewTasks(run, plan.tasks)
    try:
        with changing(backend, principal.actor, Scope.id == run.scope_id) as change:
            run.created_at = change.now
            _store(change.session, run)
            if place:
                place(change, run)
            change.record(
                run, "run.submitted", f"submitted with {counted(len(plan.tasks), 'task')}"
            )
            for feature in change.features:
                feature.admit(change, principal, run)
            tasks.store(change)
            for feature in change.features:
                feature.tasks_added(change, run, Added(plan.tasks, tasks.ids))
            progress.apply_holds(change, run)
            if plan.reserve:
                line.reserve(change, run, tasks.paths)
            summary = summarise(backend, change.session, run, principal)
    except IntegrityError:
        # The same submission, sent twice at once.
        if earlier := _earlier_submission(backend, principal, run):
            return earlier
        raise
    return Submitted(**summary.model_dump(), warnings=warnings)


def _store(session: Session, run: Run) -> None:
    """With what it is found by."""
    plan = run.options
    labels = (f"{name}={value}" for name, value in plan.labels.items())
    words = (run.run_id, plan.goal, plan.repo, plan.branch, plan.initiative, *labels)
    run.words = "\n".join(filter(None, words)).casefold()
    session.add(run)
    session.flush()
    session.add_all(
        Label(tenant=run.tenant, run_key=run.key, name=name, value=value)
        for name, value in plan.labels.items()
    )


def _fingerprint(plan: Plan) -> str:
    """Without the commits' author, which a client fills in from wherever it runs."""
    commit = Commit(message=plan.commit.message, hooks=plan.commit.hooks)
    text = plan.model_copy(update={"commit": commit}).model_dump_json(exclude_defaults=True)
    return hashlib.sha256(text.encode()).hexdigest()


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
    summary = summarise(backend, session, run, principal)
    return Submitted(**summary.model_dump(), warnings=[])


def _scope_name(session: Session, run: Run, plan: Plan, warnings: list[str]) -> str:
    if run.repository is None:
        return f"workspace {plan.workspace}" if plan.workspace else f"run {run.run_id}"
    if run.source is None:
        return run.repository
    branch = run.source.branch
    sharing = open_runs_on_branch(session, run) if plan.branch else []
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
