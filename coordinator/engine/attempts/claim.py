"""A worker claims a task: the checks, its locks and its lease, then a new attempt."""

from functools import partial

from coordinator.access import tokens
from coordinator.access.principal import Principal
from coordinator.engine.attempts import batched
from coordinator.engine.attempts.context import assignment
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import attempts_of
from coordinator.engine.lifecycle import line
from coordinator.engine.limits import ceilings, locks
from coordinator.engine.rules import claims
from coordinator.store.columns import new_id_in
from coordinator.store.tables import Attempt, Task, Wait
from wavelease.api.wire import Claim, ClaimReply
from wavelease.base import paths


async def claim(backend: Backend, principal: Principal, request: Claim) -> ClaimReply:
    return await batched.on_task(backend, principal, request.task_id, partial(_claim, request))


def start(
    change: Change, task: Task, situation: claims.Situation, counts_toward: list[str], **who: object
) -> Attempt:
    attempt = Attempt(
        **who,
        tenant=task.tenant,
        id=new_id_in(change.scope.id, "att"),
        task=task,
        number=task.attempts + 1,
        started_at=change.now,
        ceilings=counts_toward,
        choice=task.choice,
        last_ask=0,
        spent_usd=0,
        spent_tokens=0,
    )
    change.session.add(attempt)
    claims.start(change, attempt, situation)
    locks.take(change, task)
    for feature in change.features:
        feature.attempt_started(change, attempt)
    return attempt


def _claim(request: Claim, change: Change, task: Task) -> ClaimReply:
    token = tokens.attempt_token(request.claim_id)
    token_hash, earlier = tokens.digest(token), attempts_of(change.session, task)
    if same := next((one for one in earlier if one.token_hash == token_hash), None):
        if same.deadline is None:
            return ClaimReply(reason="this claim's attempt is over")
        return ClaimReply(assignment=assignment(change, same, earlier[:-1], token))
    if reason := claims.unwanted(change, task, request.harnesses):
        return ClaimReply(reason=reason)
    if lack := request.lacks.get(task.spec.weight):
        return ClaimReply(reason=claims.too_heavy(change, task, request.worker, lack))
    for feature in change.features:
        feature.claiming(change, task)
    situation = change.situation(task)
    if reason := _obstacle(change, task, situation):
        change.tenant.without_a_line.discard(task.bottleneck or "")
        return ClaimReply(reason=reason)
    who = {"worker": request.worker, "token_hash": token_hash, "message_id": request.message_id}
    attempt = start(change, task, situation, ceilings.keys_of(change, task), **who)
    return ClaimReply(assignment=assignment(change, attempt, earlier, token))


def _obstacle(change: Change, task: Task, situation: claims.Situation) -> str | None:
    """Why the task cannot start. If there is no reason, its lease has been taken."""
    if reason := claims.refusal(change, task, situation, ceilings.for_claim(change, task)):
        return reason
    if holder := locks.ask(change, task):
        return claims.wait(change, task, Wait.LOCK, f"waits for {holder}")
    if held := change.ledger.held(task):  # A person has handed it back.
        if not paths.uncovered(task.writes, held):
            return None
        change.release(task)  # Nothing waits in line while it holds a lease.
    if task.writes and (obstacle := change.ledger.ask(task.run, task, task.writes)):
        reason = f"waits for {line.describe(change, task.run, obstacle)}"
        return claims.wait(change, task, Wait.LEASE, reason)
    return None
