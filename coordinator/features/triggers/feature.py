"""How triggers attach to the engine."""

from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Feature
from coordinator.features.triggers import records
from coordinator.store.tables import Firing, Run


class Triggers(Feature):
    kinds = (records.KIND,)

    def run_ended(self, change: Change, run: Run) -> None:
        """Its issue is told, and a third failure pauses its trigger."""
        is_fired = "trigger" in run.options.labels and run.idempotency_key
        if is_fired and (firing := change.session.get(Firing, run.idempotency_key)):
            firing.outcome, firing.spent_usd = run.status, run.spent_usd
            records.wake(change.session, firing.trigger_id, change.now)
