"""The gate: a task of the run that has the turn, on its own commit or on its batch's."""

from coordinator.engine.core.change import Change
from coordinator.engine.rules.endings import objection
from coordinator.engine.rules.states import IDLE, LIVE
from coordinator.features.delivery.state import tasks
from coordinator.features.delivery.state.messages import Waits
from coordinator.store.tables import Batch, Delivery, Given, Purpose, Run, Task
from wavelease.api.report import TaskStatus
from wavelease.base.text import listed
from wavelease.plan import model as plan


def busy(delivery: Delivery) -> Waits | None:
    gate = delivery.gate
    is_busy = gate is not None and gate.status in (*IDLE, *LIVE)
    return Waits(f"waits for its gate, {gate.alias}") if gate and is_busy else None


def judged(delivery: Delivery, commit: str | None) -> Task | None:
    """The gate, if it has a verdict on this very commit, from the command as it now stands."""
    gate, wanted = delivery.gate, (commit, delivery.run.options.gate)
    is_done = gate and gate.verdict and gate.status == TaskStatus.DONE
    return gate if gate and is_done and (gate.checked_commit, gate.spec.run) == wanted else None


def failed(delivery: Delivery, commit: str | None) -> Task | None:
    gate = judged(delivery, commit)
    return gate if gate and objection(gate) else None


def require(change: Change, delivery: Delivery, batch: Batch | None = None) -> Waits | None:
    """None once there is a verdict, or if there is no gate."""
    run, commit = delivery.run, batch.commit if batch else delivery.head
    assert commit is not None
    if run.options.gate is None or judged(delivery, commit):
        return None
    if not busy(delivery):
        spec = plan.Task(alias=f"gate-at-{commit[:7]}", agent="tester", run=run.options.gate)
        spec.queue = queue_for(change, run)
        if batch:
            spec.alias = f"gate-of-{len(batch.members)}-runs-at-{commit[:7]}"
            spec.description = f"Gate {listed(m.run_id for m in batch.members)} together."
        given = Given(commit=commit, together=batch is not None)
        delivery.gate = tasks.append(change, run, Purpose.GATE, spec, given)
    return busy(delivery)


def queue_for(change: Change, run: Run) -> str:
    author = tasks.last_author(change, run)
    return author.spec.queue if author else plan.DEFAULT_QUEUE
