"""Chooses the runs that are gated together with the one that has the turn.

After a red batch, the first half of its members that are left is tried, and merges if it passes.
So the run at fault ends up alone on the target, and only a gate on a run alone starts a fix.
"""

from itertools import takewhile

from coordinator.engine.core.change import Change
from coordinator.features.delivery.merge import gates, merge_order
from coordinator.features.delivery.state import batches, steps
from coordinator.features.delivery.state.branch_rules import BranchRules
from coordinator.features.delivery.state.messages import Seen
from coordinator.store.tables import Batch, BatchState, Delivery, Member, Run
from wavelease.api.delivery import Action, Method
from wavelease.base.levels import Level

_LARGEST = 32


def companions(change: Change, leader: Delivery, seen: Seen) -> list[Delivery]:
    options = leader.run.options
    is_slow = options.gate or any(not check.optional for check in leader.checks)
    has_passed = gates.judged(leader, leader.head) and not seen.behind
    if seen.clone or has_passed or not (is_slow and seen.rules.allow_a_batch(options.merge_method)):
        return []
    others = merge_order.others(change, leader)
    last = batches.locked(change, batches.of_its_queue(leader, BatchState.RED, BatchState.APART))
    if last and any(_is(member, leader) for member in last.members):
        if last.state == BatchState.APART:
            return []
        if suspects := _suspects(change, last, [leader, *others]):
            others = [one for one in suspects if one is not leader][
                : max(len(suspects) // 2 - 1, 0)
            ]
    terms = _terms(change, leader.run, seen.rules)

    def fits(other: Delivery) -> bool:
        step = steps.under_way(change.session, other.run, Action.UPDATE, Action.MERGE)
        earlier = change.session.get(Batch, step.batch_id) if step and step.batch_id else None
        is_free = step is None or (earlier is not None and earlier.state != BatchState.MERGED)
        return is_free and _terms(change, other.run, seen.rules) == terms

    return list(takewhile(fits, others[: _LARGEST - 1]))


def why_outdated(change: Change, leader: Delivery, seen: Seen, batch: Batch) -> str | None:
    if seen.base_commit != batch.base:
        return f"{leader.target} has moved"
    wanted, terms = leader.run.options.merge_method, _terms(change, leader.run, seen.rules)
    squashes = seen.rules.method(wanted) == Method.SQUASH
    if seen.clone or squashes != batch.squashes or not seen.rules.allow_a_batch(wanted):
        return f"{leader.target} no longer takes it"
    ready = {one.run_key: one for one in (leader, *merge_order.others(change, leader))}
    for member in batch.members:
        now = ready.get(member.run_key)
        if now is None or now.head != member.head or _terms(change, now.run, seen.rules) != terms:
            return f"run {member.run_id} has left it"
    return None


def as_member(delivery: Delivery) -> Member:
    run, commits = delivery.run, delivery.commits
    return Member(run_key=run.key, run_id=run.run_id, work=commits[0], head=commits[-1])


def _suspects(change: Change, red: Batch, ready: list[Delivery]) -> list[Delivery]:
    """Its unmerged members; or none if one has left the queue, as that was likely at fault."""
    found = []
    for member in red.members:
        delivery = change.session.get(Delivery, member.run_key)
        if delivery and not delivery.merged_commit:
            if not (delivery in ready and _is(member, delivery)):
                return []
            found.append(delivery)
    return found


def _is(member: Member, delivery: Delivery) -> bool:
    return (member.run_key, [member.work]) == (delivery.run_key, delivery.commits[:1])


def _terms(change: Change, run: Run, rules: BranchRules) -> object:
    """One run's gate stands for another's only if all of this is the same."""
    assert run.source is not None
    options = run.options
    gate = options.gate, options.setup, options.env, options.path, gates.queue_for(change, run)
    readers = run.level, run.initiative_key if run.level != Level.UNCLASSIFIED else None
    reads_inputs = "INPUT_" in f"{options.gate} {options.setup}"
    given = sorted(options.secrets), options.copy_files, reads_inputs and options.inputs
    return run.source.location, rules.method(options.merge_method), gate, readers, given
