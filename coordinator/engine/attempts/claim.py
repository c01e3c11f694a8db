"""A worker claims a task: the checks, the lease, then a new attempt."""

from datetime import timedelta
from functools import partial

from sqlalchemy import select

from coordinator.access import tokens
from coordinator.access.principal import Principal
from coordinator.engine.attempts import batched, start_checks
from coordinator.engine.attempts.context import assignment
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import last_with_work
from coordinator.engine.leases import locks
from coordinator.engine.lifecycle import line, progress
from coordinator.engine.limits import allowances, ceilings, fallbacks
from coordinator.store.columns import new_id_in
from coordinator.store.tables import Attempt, Task, Wait
from wavelease.api import lanes
from wavelease.api.report import TaskStatus
from wavelease.api.wire import Claim, ClaimReply


async def claim(backend: Backend, principal: Principal, request: Claim) -> ClaimReply:
    return await batched.on_task(backend, principal, request.task_id, partial(_claim, request))


def _claim(request: Claim, change: Change, task: Task) -> ClaimReply:
    token = tokens.attempt_token(request.claim_id)
    token_hash, attempt = tokens.digest(token), None
    if task.attempts:
        same_claim = select(Attempt).filter_by(task_id=task.id, token_hash=token_hash)
        attempt = change.session.scalar(same_claim)
    if attempt and attempt.deadline is None:
        return ClaimReply(reason="this claim's attempt is over")
    if attempt is None:
        if reason := _obstacle(change, task, request):
            return ClaimReply(reason=reason)
        attempt = start(change, task, request.worker, token_hash)
        attempt.message_id = request.message_id
    return ClaimReply(assignment=assignment(change, attempt, token))


def _obstacle(change: Change, task: Task, request: Claim) -> str | None:
    """Why the task cannot start. If there is no reason, its lease has been taken."""
    if task.status != TaskStatus.QUEUED:
        return f"the task is {task.status}"
    if wanted := lanes.parts(task.queue)[1]:
        fit = (one for one in request.harnesses if one.problem is None)
        names = [h.name for h in fit if wanted in (h.name, h.default and lanes.ANY_HARNESS)]
        if not names:
            return "this worker does not have its harness"  # The reconciler publishes it again.
        task.harness = names[0]
        fallbacks.keep_harness(change, task)
    if reason := start_checks.refusal(change, task):
        return reason
    if task.writes and (obstacle := change.ledger.ask(task.run, task, task.writes)):
        reason = f"waits for {line.describe(change, task.run, obstacle)}"
        change.move(task, TaskStatus.WAITING, reason, Wait.LEASE)
        return reason
    return None


def start(change: Change, task: Task, worker: str, token_hash: str) -> Attempt:
    if not ((saved := last_with_work(change.session, task)) and saved.finished):
        task.result = None
    task.attempts += 1
    task.verdict, task.findings = None, []
    locks.take(change, task)
    task.approved_until = progress.APPROVAL_USED if task.spec.approval else None
    task.run.last_claim_at = change.now
    attempt = Attempt(
        tenant=task.tenant,
        id=new_id_in(change.scope.id, "att"),
        task=task,
        number=task.attempts,
        token_hash=token_hash,
        worker=worker,
        started_at=change.now,
        ceilings=ceilings.keys_of(change, task),
        choice=task.choice,
        last_ask=0,
        spent_usd=0,
        spent_tokens=0,
        deadline=change.now + timedelta(seconds=change.settings.lost_after),
    )
    change.session.add(attempt)
    for feature in change.features:
        feature.attempt_started(change, attempt)
    allowances.top_up(change, attempt)
    again = f" attempt {attempt.number}" if attempt.number > 1 else ""
    change.move(task, TaskStatus.RUNNING, f"started{again} on {worker}")
    return attempt
