"""What an agent may do under its attempt's token: read its context, and lease or release paths."""

import asyncio
import time

from anyio.to_thread import run_sync

from broker.leases import Index, Manner, Obstacle
from coordinator.access.principal import Capability, Principal
from coordinator.backend import Backend
from coordinator.leases.overview import Overview
from coordinator.runs import context, line
from coordinator.runs.change import Change
from coordinator.runs.transaction import changing_attempt
from coordinator.store.tables import Attempt, Lease
from wavelease import paths
from wavelease.errors import Code, WaveleaseError
from wavelease.plan.roster import Role
from wavelease.text import counted, listed
from wavelease.wire import Context, Heartbeat, HeldBy, PathsReply, PathsRequest

_POLL = 0.25


def get_context(backend: Backend, principal: Principal) -> Context:
    principal.require(Capability.OWN_ATTEMPT)
    with backend.database.read() as session:
        return context.context(session, session.get_one(Attempt, principal.name))


async def manage_paths(backend: Backend, principal: Principal, request: PathsRequest) -> PathsReply:
    """Waits up to the request's timeout, holding no thread or connection meanwhile."""
    principal.require(Capability.OWN_ATTEMPT)
    deadline = time.monotonic() + request.timeout_seconds
    while True:
        reply = await run_sync(_try_once, backend, principal, request)
        if reply.granted or time.monotonic() >= deadline:
            return reply
        await asyncio.sleep(min(_POLL, deadline - time.monotonic()))


def complete_release(
    backend: Backend, principal: Principal, attempt_id: str, beat: Heartbeat
) -> None:
    """Only the worker can see whether a path was changed. One that was is held until it lands."""
    actor, tenant = principal.actor, principal.tenant
    with changing_attempt(backend, actor, tenant, attempt_id) as (change, attempt):
        unchanged = [path for path in attempt.releasing if beat.checked.get(path)]
        attempt.releasing = [path for path in attempt.releasing if path not in beat.checked]
        lease = change.ledger.get(attempt.task_id)
        if attempt.deadline and lease and unchanged:
            change.ledger.release_paths(lease, unchanged)
            message = f"released {counted(len(unchanged), 'path')}"
            change.record(attempt.task.run, "lease.released", message, attempt.task)


def _try_once(backend: Backend, principal: Principal, request: PathsRequest) -> PathsReply:
    actor, tenant = principal.actor, principal.tenant
    with changing_attempt(backend, actor, tenant, principal.name) as (change, attempt):
        if attempt.deadline is None:
            raise WaveleaseError(Code.UNAUTHENTICATED, "This token's attempt is over.")
        held_by = None
        if request.action == "acquire":
            held_by = _acquire(change, attempt, request.paths)
        else:
            _release(change, attempt, request.paths or [paths.ROOT])
        held = change.ledger.held(attempt.task)
        return PathsReply(granted=not held_by, blocked=bool(held_by), paths=held, held_by=held_by)


def _acquire(change: Change, attempt: Attempt, asked: list[str]) -> HeldBy | None:
    task, run = attempt.task, attempt.task.run
    if task.role != Role.IMPLEMENTER:
        raise WaveleaseError(Code.INVALID_REQUEST, "Only an implementer takes leases.")
    if protected := paths.covered(asked, run.options.protected):
        raise WaveleaseError(Code.INVALID_REQUEST, f"The plan protects {listed(protected)}.")
    held = change.ledger.held(task)
    wanted = paths.uncovered(asked, held + run.options.shared)
    if len(held) + len(wanted) > paths.MAX_PATHS:
        message = f"A task may lease {paths.MAX_PATHS:,} paths. Ask for the folders above them."
        raise WaveleaseError(Code.INVALID_REQUEST, message)
    # Asking again takes back a release that the worker has not confirmed yet.
    attempt.releasing = [
        path
        for path in attempt.releasing
        if not paths.covered([path], asked) and not paths.covered(asked, [path])
    ]
    if not wanted:
        return None
    if obstacle := change.ledger.ask(run, task, wanted, Manner.BYPASS):
        if run.options.reserve and Overview(change.session, run.scope_id).in_a_cycle(
            run.key, wanted
        ):
            raise WaveleaseError(Code.LEASE_CYCLE, f"The lease is refused: {line.CYCLE}.")
        return _held_by(change, obstacle)
    change.record(run, "lease.acquired", f"leased {counted(len(wanted), 'more path')}", task)
    return None


def _release(change: Change, attempt: Attempt, within: list[str]) -> None:
    held = paths.covered(change.ledger.held(attempt.task), within)
    attempt.releasing = paths.minimal(attempt.releasing + held)


def _held_by(change: Change, obstacle: Obstacle) -> HeldBy:
    lease = change.session.get_one(Lease, obstacle.owner)
    return HeldBy(
        task_id=lease.task_id,
        run_id=lease.run.run_id,
        agent=lease.task.spec.agent if lease.task else None,
        held_path=obstacle.path,
        requested_path=obstacle.wanted,
        reserved=obstacle.index == Index.RESERVED,
    )
