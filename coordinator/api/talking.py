"""Routes by which people steer a run's tasks."""

from coordinator.api.binding import Routes
from coordinator.features.talking import edits, syncing, takeovers, telling
from coordinator.inputs import Caller, Id, Service
from wavelease.api.operations import talking as operations
from wavelease.api.report import RunSummary
from wavelease.api.talking import RetryRequest

router = Routes(tags=["runs"])

router.bind(operations.tell, telling.tell)
router.bind(operations.edit, edits.edit)
router.bind(operations.takeover, takeovers.take_over)
router.bind(operations.handback, takeovers.hand_back)
router.bind(operations.sync, syncing.sync)


@router.serve(operations.retry)
def retry(
    backend: Service, caller: Caller, run_id: Id, request: RetryRequest | None = None
) -> RunSummary:
    request = request or RetryRequest()
    return telling.retry(backend, caller, run_id, request.alias, request.message)
