"""A delivery's way through the merge queue: approval, turn, update, gate, merge."""

import shlex

from coordinator.engine.core.change import Change
from coordinator.engine.rules.states import IDLE, LIVE
from coordinator.features.delivery.merge import approvals, merge_order, orders, repairs
from coordinator.features.delivery.state import records, tasks
from coordinator.features.delivery.state.messages import Order, Seen, Waits
from coordinator.features.notifications import outbox
from coordinator.store.tables import Delivery, Given, Purpose, Task
from coordinator.store.tables.deliveries import IN_QUEUE
from wavelease.api.delivery import Stage
from wavelease.api.report import RunStatus, TaskStatus, Verdict
from wavelease.plan import model as plan


class Merging:
    def __init__(self, change: Change, delivery: Delivery, seen: Seen) -> None:
        self._change = change
        self._delivery = delivery
        self._seen = seen
        self._run = delivery.run

    def advance(self) -> Order | Waits:
        change, delivery, seen = self._change, self._delivery, self._seen
        if waits := self._red_gate():
            return waits
        if delivery.stage not in IN_QUEUE:
            self._join()
        if waits := self._unapproved() or self._gate_is_blocked() or self._not_its_turn():
            return waits
        if seen.behind:
            return orders.update(change, delivery, seen)
        if waits := self._ungated():
            return waits
        if seen.clone:
            delivery.clone = seen.clone
            command = shlex.join(["wavelease", "merge", self._run.run_id])
            reason = f"{delivery.target} is checked out in {seen.clone}; finish with: {command}"
            return Waits(reason, for_a_person=True)
        return orders.order_for(self._run, orders.merge(change, delivery))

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

    def _not_its_turn(self) -> Waits | None:
        if first := next(records.below(self._change.session, self._delivery), None):
            reason = f"waits for run {first.run_id}, which it is stacked on, to be merged"
            return Waits(reason, for_a_person=True, behind=first.key)
        if ahead := merge_order.take(self._change, self._delivery):
            return Waits(f"waits for its turn, behind run {ahead.run.run_id}", behind=ahead.run_key)
        return None

    def _ungated(self) -> Waits | None:
        change, delivery, command = self._change, self._delivery, self._run.options.gate
        if command is None or self._gate_with_a_verdict():
            return None
        if not (delivery.gate and delivery.gate.status in (*IDLE, *LIVE)):
            head, author = delivery.commits[-1], tasks.last_author(change, self._run)
            spec = plan.Task(alias=f"gate-at-{head[:7]}", agent="tester", run=command)
            spec.queue = author.spec.queue if author else spec.queue
            delivery.gate = tasks.append(change, self._run, Purpose.GATE, spec, Given(commit=head))
        return Waits(f"waits for its gate, {delivery.gate.alias}")

    def _red_gate(self) -> Waits | None:
        gate, delivery = self._gate_with_a_verdict(), self._delivery
        if gate is None:
            return None
        if gate.verdict != Verdict.FAIL and all(one.severity != "P0" for one in gate.findings):
            return None
        what = f"its gate, {gate.alias}, failed on the combined tree"
        job = f"Merged with {delivery.target}, the branch fails this command. Make it pass:"
        trouble = repairs.Trouble(what, f"{job}\n\n{gate.spec.run}", Given(findings=gate.findings))
        waits = repairs.begin(self._change, delivery, trouble)
        if waits.reason is None or self._run.status == RunStatus.FAILED:
            delivery.gate = None  # It runs again even if the fix, or a retry, changes nothing.
        return waits

    def _gate_with_a_verdict(self) -> Task | None:
        """On this very commit, from the command as it now stands."""
        gate, wanted = self._delivery.gate, (self._delivery.head, self._run.options.gate)
        is_done = gate and gate.verdict and gate.status == TaskStatus.DONE
        return gate if gate and is_done and (gate.checked_commit, gate.spec.run) == wanted else None
