"""A delivery's way through the merge queue: approval, turn, update, gate, merge."""

import shlex

from coordinator.engine.core.change import Change
from coordinator.features.delivery.merge import (
    approvals,
    gates,
    merge_order,
    orders,
    repairs,
    together,
)
from coordinator.features.delivery.state import batches, obstacles, records
from coordinator.features.delivery.state.messages import Order, Seen, Waits
from coordinator.features.notifications import outbox
from coordinator.store.tables import Delivery, Given
from coordinator.store.tables.deliveries import IN_QUEUE
from wavelease.api.delivery import Method, Stage
from wavelease.api.report import RunStatus, TaskStatus

# A target that moves more often than the gate takes would keep a run from ever merging.
_MOST_RESTARTS = 5


class Merging:
    def __init__(self, change: Change, delivery: Delivery, seen: Seen) -> None:
        self._change = change
        self._delivery = delivery
        self._seen = seen
        self._run = delivery.run
        self._method = seen.rules.method(delivery.run.options.merge_method)

    def advance(self) -> Order | Waits:
        change, delivery, seen = self._change, self._delivery, self._seen
        if waits := self._red_gate():
            return waits
        if delivery.stage not in IN_QUEUE:
            self._join()
        for rule in (self._unapproved, self._gate_is_blocked, self._stacked, self._forbidden):
            if waits := rule():
                return waits
        if self._method == Method.QUEUE:
            records.give_up_turn(change, delivery)
            return gates.require(change, delivery) or self._merge()
        if found := self._in_a_batch() or self._not_its_turn() or gates.busy(delivery):
            return found
        if delivery.turn_base != seen.base_commit and (found := self._start_turn()):
            return found
        if seen.behind:
            again = bool(delivery.restarts or gates.judged(delivery, delivery.head))
            return orders.update(change, delivery, seen, again)
        return gates.require(change, delivery) or self._in_a_clone() or self._merge()

    def _join(self) -> None:
        change, delivery = self._change, self._delivery
        delivery.queued_at = delivery.queued_at or change.now
        records.move(change, delivery, Stage.QUEUED, f"joined the merge queue of {delivery.target}")
        if self._seen.pull:
            outbox.tell(change, "pull_request.ready", self._run)

    def _unapproved(self) -> Waits | None:
        change, delivery = self._change, self._delivery
        if delivery.approval is None:
            approvals.ask(change, delivery, self._seen)
        assert delivery.approval is not None
        if approvals.is_given(delivery.approval, change.now):
            return None
        if refused := approvals.refusal(delivery.approval, change.now):
            return repairs.fail(change, delivery, f"its merge was {refused}")
        return Waits(f"waits for approval; answer {delivery.approval.id}", for_a_person=True)

    def _gate_is_blocked(self) -> Waits | None:
        gate = self._delivery.gate
        if gate is None or gate.status != TaskStatus.BLOCKED:
            return None
        records.stand_aside(self._change, self._delivery)
        return Waits(f"its gate, {gate.alias}, is blocked", for_a_person=True)

    def _stacked(self) -> Waits | None:
        if first := next(records.below(self._change.session, self._delivery), None):
            reason = f"waits for run {first.run_id}, which it is stacked on, to be merged"
            return Waits(reason, for_a_person=True, behind=first.key)
        return None

    def _forbidden(self) -> Waits | None:
        """By the branch's rules, which an administrator's token would simply go around."""
        delivery, seen, wanted = self._delivery, self._seen, self._run.options.merge_method
        if problems := seen.rules.problems(delivery.target, True, wanted, seen.signs):
            return obstacles.against_merging("rules", "; ".join(problems))
        if delivery.obstacle == obstacles.REFUSED:
            return obstacles.against_merging(obstacles.REFUSED, delivery.waiting_on or "")
        if delivery.restarts >= _MOST_RESTARTS:
            return self._overtaken()
        if seen.pull is None or seen.pull.mergeable == "yes" or self._method == Method.QUEUE:
            return None
        if seen.pull.mergeable == "unknown":
            return Waits("waits for the forge to say whether it may be merged", seconds=2)
        assert delivery.approval is not None
        since = max(filter(None, (delivery.moved_at, delivery.approval.closed_at)))
        rules = seen.rules.in_words(delivery.target, False, None)
        reason = f"the forge blocks its pull request, which may be a draft: {rules}"
        return obstacles.against_merging(
            "blocked", reason, now=self._change.now > since + obstacles.PATIENCE
        )

    def _overtaken(self) -> Waits:
        times = f"{_MOST_RESTARTS} times"
        return obstacles.against_merging(
            "restarts", f"{self._delivery.target} has moved {times} before it could be merged"
        )

    def _in_a_batch(self) -> Order | Waits | None:
        change, delivery = self._change, self._delivery
        if (batch := batches.locked(change, batches.of_its_queue(delivery, *batches.OPEN))) is None:
            return None
        take_part = together.lead if batch.run_key == delivery.run_key else together.follow
        return take_part(change, delivery, self._seen, batch)

    def _not_its_turn(self) -> Waits | None:
        if ahead := merge_order.take(self._change, self._delivery):
            return Waits(f"waits for its turn, behind run {ahead.run.run_id}", behind=ahead.run_key)
        return None

    def _start_turn(self) -> Order | Waits | None:
        delivery = self._delivery
        delivery.restarts += delivery.turn_base is not None
        delivery.turn_base = self._seen.base_commit
        if delivery.restarts >= _MOST_RESTARTS:
            return self._overtaken()
        return together.form(self._change, delivery, self._seen)

    def _in_a_clone(self) -> Waits | None:
        delivery, clone = self._delivery, self._seen.clone
        if clone is None:
            return None
        delivery.clone, command = clone, shlex.join(["wavelease", "merge", self._run.run_id])
        reason = f"{delivery.target} is checked out in {clone}; finish with: {command}"
        return Waits(reason, for_a_person=True)

    def _merge(self) -> Order:
        change, delivery = self._change, self._delivery
        return orders.order_for(change, delivery, orders.merge(change, delivery, self._method))

    def _red_gate(self) -> Waits | None:
        delivery = self._delivery
        if (gate := gates.failed(delivery, delivery.head)) is None:
            return None
        what = f"its gate, {gate.alias}, failed on the combined tree"
        job = f"Merged with {delivery.target}, the branch fails this command. Make it pass:"
        trouble = repairs.Trouble(what, f"{job}\n\n{gate.spec.run}", Given(findings=gate.findings))
        waits = repairs.begin(self._change, delivery, trouble)
        if waits.reason is None or self._run.status == RunStatus.FAILED:
            delivery.gate = None  # It runs again even if the fix, or a retry, changes nothing.
        return waits
