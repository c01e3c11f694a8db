"""How triggers attach to the engine."""

from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Feature
from coordinator.features.triggers import brakes, records
from coordinator.store.tables import Firing, Run, Trigger


class Triggers(Feature):
    kinds = (records.KIND,)

    def run_ended(self, change: Change, run: Run) -> None:
        """Its issue is told, and a third failure pauses its trigger."""
        if firing := _firing_of(change, run):
            firing.outcome, firing.spent_usd = run.status, run.spent_usd
            records.wake(change.session, firing.trigger_id, change.now)

    def run_reopened(self, change: Change, run: Run) -> None:
        if firing := _firing_of(change, run):
            trigger = change.session.get_one(Trigger, firing.trigger_id)
            brakes.keep_within_the_day(change, trigger, run)


def _firing_of(change: Change, run: Run) -> Firing | None:
    is_fired = "trigger" in run.options.labels and run.idempotency_key
    firing = change.session.get(Firing, run.idempotency_key) if is_fired else None
    return firing if firing and firing.run_id == run.run_id else None
