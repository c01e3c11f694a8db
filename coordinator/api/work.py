"""Routes for agent workers, and for agents under their attempt's token."""

from fastapi import Response

from coordinator.access.principal import Capability
from coordinator.api.binding import Routes
from coordinator.features import specialists
from coordinator.features.agents import conversations, own_attempt, presence
from coordinator.features.agents.exchange import answer
from coordinator.features.talking import messages
from coordinator.inputs import Caller, Service
from wavelease.api import wire
from wavelease.api.exchange import Exchange, Exchanged, require_our_protocol
from wavelease.api.operations import work as operations

router = Routes()


@router.serve(operations.exchange, tags=["workers"], response_model=Exchanged)
async def exchange(backend: Service, caller: Caller, request: Exchange) -> Response:
    reply = await answer(backend, caller, request)
    return Response(reply.model_dump_json(), media_type="application/json")


@router.serve(operations.announce, tags=["workers"])
def announce(backend: Service, caller: Caller, request: wire.Presence) -> wire.Welcome:
    caller.require(Capability.WORK)
    require_our_protocol(request.protocol)
    return presence.announce(backend, caller, request)


router.bind(operations.conversation, conversations.get, name="get_conversation", tags=["workers"])
router.bind(
    operations.save_conversation, conversations.put, name="put_conversation", tags=["workers"]
)
router.bind(operations.messages, messages.collect, name="collect_messages", tags=["workers"])
router.bind(operations.context, own_attempt.get_context, name="get_context", tags=["agents"])
router.bind(operations.manage_paths, own_attempt.manage_paths, tags=["agents"])
router.bind(operations.check_edits, own_attempt.check_edits, tags=["agents"])
router.bind(operations.ask_for_help, specialists.ask_for_help, tags=["agents"])
