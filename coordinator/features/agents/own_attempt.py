"""What an agent may do under its attempt's token: read, lease paths, and tell of progress."""

import asyncio
import time

from anyio.to_thread import run_sync

from broker.leases import Index, Manner, Obstacle
from coordinator.access.principal import Capability, Principal
from coordinator.engine.attempts import context
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import attempts_of
from coordinator.engine.lifecycle import line
from coordinator.engine.lifecycle.transaction import changing_own_attempt
from coordinator.engine.limits.overview import Overview
from coordinator.engine.rules.states import dispatch_of
from coordinator.engine.rules.write_scope import WriteScope
from coordinator.features.agents import subtasks
from coordinator.store.tables import Attempt, Lease
from wavelease.api.context import Context
from wavelease.api.report import PassesReport, Subtask
from wavelease.api.wire import (
    EditsReply,
    EditsRequest,
    HeldBy,
    PathsReply,
    PathsRequest,
    SubtaskRequest,
)
from wavelease.base import paths
from wavelease.base.text import counted, cut, listed, storable
from wavelease.errors import Code, WaveleaseError, invalid
from wavelease.plan.briefs import brief
from wavelease.plan.roster import Role

_POLL = 0.25
_MOST_NOTES = 20


def get_context(backend: Backend, principal: Principal) -> Context:
    principal.require(Capability.OWN_ATTEMPT)
    with backend.database.read() as session:
        attempt = session.get_one(Attempt, principal.name)
        earlier = attempts_of(session, attempt.task)[: attempt.number - 1]
        return context.context(backend, session, attempt, earlier)


async def manage_paths(backend: Backend, principal: Principal, request: PathsRequest) -> PathsReply:
    """Waits up to the request's timeout, holding no thread or connection meanwhile."""
    principal.require(Capability.OWN_ATTEMPT)
    deadline = time.monotonic() + request.timeout_seconds
    while True:
        reply = await run_sync(_try_once, backend, principal, request)
        if reply.granted or time.monotonic() >= deadline:
            return reply
        await asyncio.sleep(min(_POLL, deadline - time.monotonic()))


async def check_edits(backend: Backend, principal: Principal, request: EditsRequest) -> EditsReply:
    """Whether changes to these files could land. A dynamic task leases them here."""
    principal.require(Capability.OWN_ATTEMPT)
    files = [paths.from_git(name.encode()) for name in request.paths]
    found = await run_sync(_write_scope, backend, principal)
    if found is None:
        return EditsReply()
    scope, dynamic = found
    if protected := paths.covered(files, scope.protected):
        return EditsReply(refusal=f"the plan protects {listed(protected)}. Leave it as it is.")
    if not (outside := paths.uncovered(files, scope.leased + scope.shared)):
        return EditsReply()
    if not dynamic:
        return EditsReply(
            refusal=f"{listed(outside)} is outside your lease, which covers "
            f"{listed(scope.leased) or 'nothing'}. If your task needs it, call manage_paths first."
        )
    wanted = PathsRequest.model_construct(action="acquire", paths=outside)
    if holder := (await manage_paths(backend, principal, wanted)).held_by:
        return EditsReply(
            refusal=f"another task holds {holder.held_path}. Do other work, then try again."
        )
    return EditsReply()


def record_pass(backend: Backend, principal: Principal, summary: str | None) -> PassesReport:
    """A model's passes are counted by its worker, so for a model this only adds the note."""
    with changing_own_attempt(backend, principal) as (_, attempt):
        task = attempt.task
        total = brief(task.run.options, task.spec).passes
        if task.harness is None:
            attempt.passes_done = min(attempt.passes_done + 1, total)
        if summary:
            task.pass_notes = [*task.pass_notes, cut(storable(summary), 4_000)][-_MOST_NOTES:]
        return PassesReport(
            task_id=task.id,
            passes_done=attempt.passes_done,
            passes_total=total,
            pass_notes=task.pass_notes,
        )


def track_subtask(backend: Backend, principal: Principal, request: SubtaskRequest) -> Subtask:
    with changing_own_attempt(backend, principal) as (change, attempt):
        return subtasks.track(change, attempt.task.run, request)


def _write_scope(backend: Backend, principal: Principal) -> tuple[WriteScope, bool] | None:
    """And whether the task is dynamic. None if nothing of it will land."""
    with backend.database.read() as session:
        task = session.get_one(Attempt, principal.name).task
        if task.role != Role.IMPLEMENTER or task.run.source is None:
            return None
        lease, options = session.get(Lease, task.id), task.run.options
        scope = WriteScope(lease.paths if lease else [], options.shared, options.protected)
        return scope, task.spec.writes == []


def _try_once(backend: Backend, principal: Principal, request: PathsRequest) -> PathsReply:
    with changing_own_attempt(backend, principal) as (change, attempt):
        holder = None
        if request.action == "acquire":
            holder = _acquire(change, attempt, request.paths)
        else:
            _release(change, attempt, request.paths or [paths.ROOT])
        held = change.ledger.held(attempt.task)
        return PathsReply(granted=not holder, blocked=bool(holder), paths=held, held_by=holder)


def _acquire(change: Change, attempt: Attempt, asked: list[str]) -> HeldBy | None:
    task, run = attempt.task, attempt.task.run
    if task.role != Role.IMPLEMENTER:
        raise invalid("Only an implementer takes leases.")
    if protected := paths.covered(asked, run.options.protected):
        raise invalid(f"The plan protects {listed(protected)}.")
    held = change.ledger.held(task)
    wanted = paths.uncovered(asked, held + run.options.shared)
    if len(held) + len(wanted) > paths.MAX_PATHS:
        message = f"A task may lease {paths.MAX_PATHS:,} paths. Ask for the folders above them."
        raise invalid(message)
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
        return held_by(change, obstacle)
    change.record(run, "lease.acquired", f"leased {counted(len(wanted), 'more path')}", task)
    return None


def _release(change: Change, attempt: Attempt, within: list[str]) -> None:
    held = paths.covered(change.ledger.held(attempt.task), within)
    if dispatch_of(attempt.task.run.options).has_checkouts:
        attempt.releasing = paths.minimal(attempt.releasing + held)
    elif held:  # Nothing of it is to land.
        line.give_up(change, attempt.task, held)


def held_by(change: Change, obstacle: Obstacle) -> HeldBy:
    lease = change.session.get_one(Lease, obstacle.owner)
    return HeldBy(
        task_id=lease.task_id,
        run_id=lease.run.run_id,
        agent=lease.task.spec.agent if lease.task else None,
        held_path=obstacle.path,
        requested_path=obstacle.wanted,
        reserved=obstacle.index == Index.RESERVED,
    )
