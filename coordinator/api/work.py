"""Routes for agent workers, and for agents under their attempt's token."""

from coordinator.api.binding import Routes
from coordinator.engine.attempts import claim, finish, heartbeat, presence
from coordinator.features.agents import conversations, own_attempt
from wavelease.api.operations import work as operations

router = Routes()

router.bind(operations.announce, presence.announce, tags=["workers"])
router.bind(operations.claim, claim.claim, name="claim_task", tags=["workers"])
router.bind(operations.heartbeat, heartbeat.heartbeat, name="beat", tags=["workers"])
router.bind(operations.finish, finish.finish, name="finish_attempt", tags=["workers"])
router.bind(operations.conversation, conversations.get, name="get_conversation", tags=["workers"])
router.bind(
    operations.save_conversation, conversations.put, name="put_conversation", tags=["workers"]
)
router.bind(operations.context, own_attempt.get_context, name="get_context", tags=["agents"])
router.bind(operations.manage_paths, own_attempt.manage_paths, tags=["agents"])
router.bind(operations.check_edits, own_attempt.check_edits, tags=["agents"])
