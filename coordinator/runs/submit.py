"""Turns a plan into a run."""

import hashlib
import secrets
from collections.abc import Sequence

from sqlalchemy import insert, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from coordinator.access.principal import Capability, Principal
from coordinator.backend import Backend
from coordinator.runs import line, reports
from coordinator.runs.change import Change
from coordinator.runs.states import OPEN_RUN
from coordinator.runs.transaction import changing
from coordinator.store.columns import new_id
from coordinator.store.database import insert_if_absent
from coordinator.store.tables import Dependency, Run, Scope, Task
from wavelease import repository
from wavelease.errors import Code, WaveleaseError
from wavelease.git import is_url
from wavelease.plan.analysis import lease_paths
from wavelease.plan.graph import Shape
from wavelease.plan.model import MAX_TASKS, Plan
from wavelease.report import RunStatus, Submitted, TaskStatus
from wavelease.text import counted
from wavelease.wire import Source

# One retry tells a flake from a fault.
_COMMAND_ATTEMPTS = 2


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
        options=plan,
        status=RunStatus.RUNNING,
    )
    if earlier := _earlier_submission(backend, run):
        return earlier
    warnings = plan._warnings + _locate(backend, run, plan)
    rows = _task_rows(run, plan)
    with backend.database.write() as session:
        run.scope_id = _ensure_scope(session, run, plan)
    try:
        with changing(backend, principal.actor, Scope.id == run.scope_id) as change:
            _store(change, run, *rows)
            summary = reports.summarise(change.session, run)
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
            return Submitted(**reports.summarise(session, earlier).model_dump(), warnings=[])
        if session.scalar(ours.filter_by(run_id=run.run_id)):
            message = f"A run {run.run_id!r} exists. Change `run_id`, or leave it out."
            raise WaveleaseError(Code.ALREADY_EXISTS, message)
    return None


def _locate(backend: Backend, run: Run, plan: Plan) -> list[str]:
    """Fill in the run's source. Returns warnings."""
    if plan.repo is None:
        return []
    if not is_url(plan.repo) and not backend.settings.local_repos:
        raise WaveleaseError(
            Code.INVALID_REPOSITORY,
            f"{plan.repo} is a local path, which a remote coordinator's workers cannot see. "
            "Push to a remote that they can reach, and give its URL as `repo` or with --repo.",
        )
    branch = plan.landing_branch(run.run_id)
    found = repository.inspect(plan, branch)
    run.repository = found.identity
    run.source = Source(
        location=found.location,
        base=found.base,
        branch=branch or plan.branch,
        creates_branch=branch is not None,
        reset=plan.branch_mode == "reset",
        working_tree=str(found.working_tree) if found.working_tree else None,
    )
    return found.warnings


def _ensure_scope(session: Session, run: Run, plan: Plan) -> str:
    name = _scope_name(session, run, plan)
    scope_id = _scope_id(run.tenant, name)
    insert_if_absent(session, Scope, tenant=run.tenant, id=scope_id, name=name, version=0, nonce="")
    return scope_id


def _scope_name(session: Session, run: Run, plan: Plan) -> str:
    if run.source is None or run.repository is None:
        return f"workspace {plan.workspace}" if plan.workspace else f"run {run.run_id}"
    branch = run.source.branch
    sharing = _open_runs_on_branch(session, run)
    if sharing and run.source.reset:
        message = f"Run {sharing[0].run_id} is still open on {branch!r}, so it cannot be reset."
        raise WaveleaseError(Code.INVALID_REPOSITORY, message)
    own_branch = run.source.base not in repository.ref_spellings(branch or "") and not any(
        other.scope_id == _scope_id(run.tenant, run.repository) for other in sharing
    )
    declared = plan.reserve or any(task.writes is not None for task in plan.tasks)
    scope = plan.lease_scope or ("branch" if own_branch and not declared else "repo")
    return f"{run.repository} on {branch}" if scope == "branch" and branch else run.repository


def _open_runs_on_branch(session: Session, run: Run) -> list[Run]:
    if run.source is None or not run.options.branch:
        return []
    query = select(Run).filter_by(tenant=run.tenant, repository=run.repository)
    others = session.scalars(query.where(Run.status.in_(OPEN_RUN)))
    return [other for other in others if other.source and other.source.branch == run.source.branch]


def _scope_id(tenant: str, name: str) -> str:
    return hashlib.sha256(f"{tenant}\n{name}".encode()).hexdigest()[:32]


Values = dict[str, object]


def _task_rows(run: Run, plan: Plan) -> tuple[list[Values], list[Values], list[str]]:
    """The tasks, their dependencies and all their paths, made before any lock is taken."""
    shape = Shape(plan.tasks)
    ids = {task.alias: new_id("task") for task in plan.tasks}
    writes = [lease_paths(plan, task) for task in plan.tasks]
    tasks: list[Values] = [
        {
            "tenant": run.tenant,
            "id": ids[task.alias],
            "run_key": run.key,
            "position": position,
            "alias": task.alias,
            "spec": task,
            "role": plan.role(task.agent),
            "queue": task.queue,
            "writes": writes[position],
            "wave": shape.wave[task.alias],
            "rank": position - shape.chain[task.alias] * MAX_TASKS,
            "status": TaskStatus.PENDING if task.depends_on else TaskStatus.QUEUED,
            "unmet": len(task.depends_on),
            "max_attempts": task.max_attempts or plan.max_attempts or _COMMAND_ATTEMPTS,
        }
        for position, task in enumerate(plan.tasks)
    ]
    dependencies: list[Values] = [
        {"tenant": run.tenant, "task_id": ids[task.alias], "needs_id": ids[name]}
        for task in plan.tasks
        for name in task.depends_on
    ]
    return tasks, dependencies, [path for paths in writes for path in paths]


def _store(
    change: Change,
    run: Run,
    tasks: Sequence[Values],
    dependencies: Sequence[Values],
    declared: list[str],
) -> None:
    run.created_at = change.now
    change.session.add(run)
    change.session.execute(insert(Task), tasks)
    if dependencies:
        change.session.execute(insert(Dependency), dependencies)
    change.record(run, "run.submitted", f"submitted with {counted(len(tasks), 'task')}")
    change.queues.update(str(task["queue"]) for task in tasks)
    if run.options.reserve:
        line.reserve(change, run, declared)
