"""Executes `draft_spec`: a run that writes the very text that was previewed, as a pull request."""

from coordinator.access.principal import Principal
from coordinator.engine.core import jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.lifecycle.transaction import changing_decision
from coordinator.features.consults import confirming
from coordinator.features.initiatives import members
from coordinator.features.runs import submit
from coordinator.store.tables import Decision, Run, StagedAction
from wavelease.api.actions import ActionStatus, Suggestion
from wavelease.api.report import TokenKind
from wavelease.errors import WaveleaseError
from wavelease.git.git import GitError
from wavelease.plan.loader import Plan

_WRITE = 'mkdir -p "$(dirname "./$SPEC_PATH")" && printf "%s\\n" "$SPEC" > "./$SPEC_PATH"'


def submit_draft(backend: Backend, job: jobs.Taken) -> str:
    """Safe to repeat: the action's id is the run's idempotency key."""
    with backend.database.read() as session:
        row = session.get_one(StagedAction, job.subject)
        name, decision_id = row.initiative.name, row.decision_id
        executor = (session.get_one(Decision, decision_id).closed_by or "").partition(":")[2]
        principal = Principal(job.tenant, TokenKind.HUMAN, executor, clearance=row.initiative.level)
        plan = _plan(name, row.suggestion)

    def place(change: Change, run: Run) -> None:
        members.join(change, members.find_to_mask(change.session, job.tenant, name), run)

    try:
        run_id = submit.submit(backend, principal, plan, job.subject, place).run_id
        status, outcome = ActionStatus.EXECUTED, f"run {run_id} opens the pull request"
    except (WaveleaseError, GitError) as error:
        if isinstance(error, WaveleaseError) and error.transient:
            raise
        status, outcome = ActionStatus.FAILED, str(error)
    with changing_decision(backend, jobs.POLICY_WORKER, job.tenant, decision_id) as (change, _):
        if jobs.done(change.session, job):
            confirming.end(
                change, change.session.get_one(StagedAction, job.subject), status, outcome
            )
    return outcome


def _plan(initiative: str, spec: Suggestion) -> Plan:
    task = {"alias": "spec", "description": spec.title, "run": _WRITE, "writes": [spec.path]}
    return Plan.model_validate(
        {
            "goal": spec.title,
            "repo": spec.repo,
            "initiative": initiative,
            "deliver": "pr",
            "env": {"SPEC_PATH": spec.path, "SPEC": spec.description},
            "tasks": [task],
        }
    )
