"""Routes for agent workers, and for agents under their attempt's token."""

from coordinator.api.binding import Routes
from coordinator.engine.attempts import (
    claim,
    conversations,
    finish,
    heartbeat,
    own_attempt,
    presence,
)
from coordinator.inputs import Caller, Id, Service
from wavelease.api import wire
from wavelease.api.operations import work as operations

router = Routes()


@router.serve(operations.announce, tags=["workers"])
def announce(backend: Service, caller: Caller, request: wire.Presence) -> wire.Welcome:
    return presence.announce(backend, caller, request)


@router.serve(operations.claim, tags=["workers"])
async def claim_task(backend: Service, caller: Caller, request: wire.Claim) -> wire.ClaimReply:
    return await claim.claim(backend, caller, request)


@router.serve(operations.heartbeat, tags=["workers"])
async def beat(
    backend: Service, caller: Caller, attempt_id: Id, request: wire.Heartbeat
) -> wire.HeartbeatReply:
    return await heartbeat.heartbeat(backend, caller, attempt_id, request)


@router.serve(operations.finish, tags=["workers"])
async def finish_attempt(
    backend: Service, caller: Caller, attempt_id: Id, request: wire.Finish
) -> wire.FinishReply:
    return await finish.finish(backend, caller, attempt_id, request)


@router.serve(operations.conversation, tags=["workers"])
def get_conversation(backend: Service, caller: Caller, attempt_id: Id) -> wire.PackedConversation:
    return conversations.get(backend, caller, attempt_id)


@router.serve(operations.save_conversation, tags=["workers"])
def put_conversation(
    backend: Service, caller: Caller, attempt_id: Id, request: wire.PackedConversation
) -> wire.PackedConversation:
    return conversations.put(backend, caller, attempt_id, request)


@router.serve(operations.context, tags=["agents"])
def get_context(backend: Service, caller: Caller) -> wire.Context:
    return own_attempt.get_context(backend, caller)


@router.serve(operations.manage_paths, tags=["agents"])
async def manage_paths(
    backend: Service, caller: Caller, request: wire.PathsRequest
) -> wire.PathsReply:
    return await own_attempt.manage_paths(backend, caller, request)


@router.serve(operations.check_edits, tags=["agents"])
async def check_edits(
    backend: Service, caller: Caller, request: wire.EditsRequest
) -> wire.EditsReply:
    return await own_attempt.check_edits(backend, caller, request)
