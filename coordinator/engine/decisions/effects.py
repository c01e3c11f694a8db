"""The policy worker's jobs on one decision: apply its answer, or mark it overdue."""

from coordinator.engine.core import decisions, jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.jobs import POLICY_WORKER
from coordinator.engine.lifecycle import steering
from coordinator.engine.lifecycle.transaction import changing_decision
from wavelease.api.decisions import UNANSWERED, Answer


def apply(backend: Backend, job: jobs.Taken) -> str:
    with changing_decision(backend, POLICY_WORKER, job.tenant, job.subject) as (change, decision):
        if not jobs.done(change.session, job) or decision.applied:
            return "nothing to do"
        decision.applied = True
        backend.kinds[decision.kind].apply(change, decision, decision.answer or Answer())
        for feature in change.features:
            feature.answer_applied(change, decision, decision.answer or Answer())
        if decision.run:
            steering.update_pause(change, decision.run)
            change.run_changed(decision.run)
        return f"{decision.id} was {decision.status} by {decision.closed_by}"


def mark_overdue(backend: Backend, job: jobs.Taken) -> str:
    with changing_decision(backend, POLICY_WORKER, job.tenant, job.subject) as (change, decision):
        if not jobs.done(change.session, job) or decision.status not in UNANSWERED:
            return "nothing to do"
        if expired := backend.kinds[decision.kind].expired:
            decisions.retire(change, decision, "it has expired")
            expired(change, decision)
            return f"{decision.id} has expired"
        decisions.log(change, decision, "overdue", "is overdue")
        change.announce("decision.overdue", decision.run, decision)
        return f"{decision.id} is overdue"
