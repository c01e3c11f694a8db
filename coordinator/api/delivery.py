"""Routes for deliveries and the merge queue."""

from coordinator.api.binding import Routes
from coordinator.features.delivery import control, queue
from wavelease.api.operations import delivery as operations

router = Routes(tags=["delivery"])

router.bind(operations.queue, queue.list_entries, name="list_queue")
router.bind(operations.approve_merges, queue.approve)
router.bind(operations.refresh_delivery, control.refresh)
router.bind(operations.amend_delivery, control.amend)
router.bind(operations.claim_merge, control.claim_merge)
