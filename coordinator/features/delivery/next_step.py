"""What a delivery does next, given a fresh look at its branch and its pull request.

Each look goes through the same list from the top, and stops at the first thing that is not yet so.
Whatever has changed meanwhile is thus met by the rule for it, at whatever stage the delivery is.
"""

from sqlalchemy import select

from coordinator.engine.core.change import Change
from coordinator.engine.lifecycle import endings, steering
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.features.delivery import remarks, reviews
from coordinator.features.delivery.description import describe, digest
from coordinator.features.delivery.merge import after_merge, approvals, checks, repairs
from coordinator.features.delivery.merge.merging import Merging
from coordinator.features.delivery.merge.orders import update
from coordinator.features.delivery.merge.repairs import Trouble
from coordinator.features.delivery.state import records, steps
from coordinator.features.delivery.state.messages import Order, Seen, Waits
from coordinator.features.initiatives import holds
from coordinator.features.notifications import outbox
from coordinator.store.tables import Delivery, DeliveryStep, Given
from coordinator.store.tables.deliveries import IN_QUEUE
from wavelease.api.delivery import Action, Method, Stage
from wavelease.api.report import RunStatus
from wavelease.base.text import counted, listed
from wavelease.plan.roster import Role

Next = Order | Waits | None


def advance(change: Change, delivery: Delivery, seen: Seen) -> Order | Waits:
    rules = _Rules(change, delivery, seen)
    rules.take_note()
    for rule in (
        rules.lacking_work,
        rules.ended_elsewhere,
        rules.held,
        rules.commented_on,
        rules.out_of_date,
        rules.at_work,
        rules.nothing_to_deliver,
        rules.conflicting,
        rules.unreviewed,
        rules.unpublished,
        rules.objected_to,
        rules.unchecked,
    ):
        if found := rule():
            return found
    if delivery.run.options.deliver == "merge":
        return Merging(change, delivery, seen).advance()
    return rules.hand_over()


class _Rules:
    def __init__(self, change: Change, delivery: Delivery, seen: Seen) -> None:
        self._change = change
        self._delivery = delivery
        self._seen = seen
        self._run = delivery.run
        self._deliver = delivery.run.options.deliver
        self._has_work = records.has_work(change.session, delivery.run)
        self._base_before = delivery.base_commit

    def take_note(self) -> None:
        change, delivery, seen = self._change, self._delivery, self._seen
        if seen.head and seen.head != delivery.head:
            records.note_commit(change, delivery, seen.head)
            repairs.drop_question(change, self._run)
        delivery.target, delivery.base_commit = seen.target, seen.base_commit
        delivery.checks, delivery.clone = seen.checked.checks, None
        if not self._is_merged():
            if seen.base_was_rewritten:
                # What was taken out of it may live on in this branch, and so be part of its change.
                delivery.commits = delivery.commits[-1:]
                records.leave_queue(change, delivery, f"{seen.onto} was rewritten")
            approvals.void_if_outdated(change, delivery)

    def lacking_work(self) -> Next:
        change, run, pull = self._change, self._run, self._seen.pull
        is_ours = (
            run.status in OPEN_RUN and not run.cancelling and not (pull and pull.state != "open")
        )
        if not (is_ours and self._seen.lacks_work):
            return None
        reason = "its branch no longer holds all that it has landed"
        records.leave_queue(change, self._delivery, reason)
        change.check_branch(run)
        return Waits(reason, for_a_person=True)

    def ended_elsewhere(self) -> Next:
        change, delivery, pull = self._change, self._delivery, self._seen.pull
        if self._is_merged():
            if self._has_work and pull and pull.state == "merged":
                return Waits("its pull request is merged, so what lands now stays on its branch")
            return None if self._has_work else self._merged_elsewhere()
        if pull and pull.state == "merged":
            below = self._seen.onto if pull.base == self._seen.target else pull.base
            reason = f"its pull request was merged into {pull.base}, and waits for {below} to be"
            reason += f" merged into {self._seen.target}"
            records.leave_queue(change, delivery, reason)
            return Waits(reason, for_a_person=True)
        if pull and pull.state == "closed":
            records.move(change, delivery, Stage.CLOSED, "its pull request was closed")
            if self._run.status in OPEN_RUN and not self._run.cancelling:
                steering.cancel(change, self._run, "its pull request was closed")
            return Waits()
        return None

    def held(self) -> Next:
        change, delivery, run = self._change, self._delivery, self._run
        is_aside = delivery.aside_until and delivery.aside_until > change.now
        if run.status in (RunStatus.FAILED, RunStatus.CANCELLED) or run.cancelling or is_aside:
            return Waits(delivery.waiting_on, for_a_person=True)
        reason = "the run is paused" if run.status == RunStatus.PAUSED else holds.of_initiative(run)
        if reason:
            records.give_up_turn(change, delivery)
            return Waits(reason, for_a_person=True)
        return None

    def commented_on(self) -> Next:
        """Those that come with a request for changes go into its fix cycle."""
        change, delivery, seen = self._change, self._delivery, self._seen
        unmet = (one for one in seen.requests if one.key not in delivery.handled)
        known = {*delivery.handled, *(key for one in unmet for key in one.covers)}
        if not (new := [one for one in seen.remarks if one.key not in known]):
            return None
        waits = remarks.pass_on(change, delivery, new)
        self._has_work = records.has_work(change.session, self._run)
        return waits

    def out_of_date(self) -> Next:
        if self._must_catch_up() and not self._seen.conflicts:
            return update(self._change, self._delivery, self._seen)
        return None

    def at_work(self) -> Next:
        if not self._has_work:
            return None
        records.leave_queue(self._change, self._delivery, "the run has more to do")
        records.move(self._change, self._delivery, Stage.WORKING, "has more to do")
        return Waits()

    def nothing_to_deliver(self) -> Next:
        change, delivery, seen = self._change, self._delivery, self._seen
        if seen.base_commit is None or (seen.head is None and delivery.commits):
            gone = f"the branch {seen.onto}" if seen.base_commit is None else "the run's work"
            records.leave_queue(change, delivery, "a branch is gone")
            reason = f"{gone} is gone from the repository; push it again, or cancel the run"
            return Waits(reason, for_a_person=True)
        if seen.changed or seen.pull:
            return None
        records.leave_queue(change, delivery, "it changes nothing")
        records.move(change, delivery, Stage.EMPTY, "changes nothing, so nothing is delivered")
        change.moved_runs[self._run] = change.actor
        return Waits()

    def conflicting(self) -> Next:
        seen = self._seen
        if not (seen.conflicts and (self._deliver == "merge" or self._must_catch_up())):
            return None
        job = (
            f"The branch conflicts with {seen.onto}. The checkout holds their merge, with conflict "
            "markers. Resolve each conflict so that what both sides wanted still holds."
        )
        found = repairs.findings(*(("git", f"{path} conflicts") for path in seen.conflicts))
        given = Given(merging=seen.base_commit, findings=found)
        what = f"it conflicts with {seen.onto} in {counted(len(seen.conflicts), 'file')}"
        return self._repair(Trouble(what, job, given, seen.conflicts))

    def unreviewed(self) -> Next:
        change, delivery = self._change, self._delivery
        wanted = reviews.missing(change, delivery, self._seen) if self._deliver != "branch" else []
        for spec in wanted:
            if self._run.options.roles.get(spec.agent) != Role.CHECKER:
                why = f"its product wants a review by {spec.agent}, which is not a checker here"
                records.leave_queue(change, delivery, why)
                return repairs.fail(change, delivery, why)
        if not wanted:
            return None
        reviews.ask_for(change, delivery, wanted)
        self._has_work = True
        return self.at_work()

    def unpublished(self) -> Next:
        if self._deliver == "pr" and not self._seen.has_forge:
            reason = f"the policy worker has no forge for {self._run.repository}"
            return Waits(f"{reason}; set WAVELEASE_FORGES", for_a_person=True)
        if not self._seen.has_forge:
            return None
        wanted, pull = describe(self._change, self._delivery, self._seen.onto), self._seen.pull
        is_told = pull and pull.base == wanted.base and digest(wanted) == self._delivery.described
        return None if is_told else wanted

    def objected_to(self) -> Next:
        delivery, seen = self._delivery, self._seen
        requests = [one for one in seen.requests if one.key not in delivery.handled]
        if objections := seen.checked.failures + requests:
            whats = [f"{one.source} failed" for one in seen.checked.failures]
            what = listed(whats + [f"{one.source} asks for changes" for one in requests], 5)
            found = repairs.findings(*((one.source, one.text) for one in objections))
            job = f"Fix what stands against the pull request: {what}."
            waits = self._repair(Trouble(what, job, Given(findings=found)))
            if waits.reason is None:
                keys = (key for one in requests for key in (one.key, *one.covers))
                delivery.handled = [*delivery.handled, *keys]
            return waits
        if seen.requests and self._deliver == "merge":
            reason = f"waits for {listed(one.source for one in seen.requests)} to review it again"
            records.leave_queue(self._change, delivery, reason)
            return Waits(reason, for_a_person=True)
        return None

    def unchecked(self) -> Next:
        change, delivery = self._change, self._delivery
        if not (self._seen.has_forge and delivery.moved_at):
            return None
        expected, is_excused = (
            approvals.checks_shown(delivery),
            delivery.excused in delivery.commits,
        )
        found = self._seen.checked, self._seen.rules, delivery.moved_at
        return checks.outstanding(change, *found, expected, is_excused)

    def hand_over(self) -> Waits:
        change, run = self._change, self._run
        records.move(change, self._delivery, Stage.READY, "is ready for people to merge")
        if run.status in OPEN_RUN:
            if self._seen.pull:
                outbox.tell(change, "pull_request.ready", run)
            endings.end_run(change, run, RunStatus.COMPLETED)
        return Waits()

    def _is_merged(self) -> bool:
        seen, delivery = self._seen, self._delivery
        if seen.onto != seen.target:
            return False
        if seen.squashed_as:
            return True
        if seen.pull and seen.pull.state == "merged":
            return seen.pull.base == seen.target or seen.has_arrived
        had_work = self._run.head or delivery.stage != Stage.WORKING
        return bool(had_work and seen.head and seen.head == seen.fork)

    def _merged_elsewhere(self) -> Waits:
        change, run, seen, pull = self._change, self._run, self._seen, self._seen.pull
        ours = select(DeliveryStep).filter_by(run_key=run.key, action=Action.MERGE)
        step = change.session.scalar(ours.order_by(DeliveryStep.at.desc()).limit(1))
        # A run's own commit in a batch is only a step, which passed no gate.
        is_own = pull and pull.base == seen.target and not (step and step.batch_id)
        commit = (pull.merge_commit if pull and is_own else None) or seen.base_commit or ""
        # A push that we had given up on may have arrived after all.
        if step and step.commit == seen.head == seen.fork:
            commit = step.commit
        elif step and step.method == Method.SQUASH:
            commit = seen.squashed_as or commit
        if step and (step.commit == commit or seen.squashed_as):
            steps.end(step, steps.DONE)
        else:
            reason = f"someone merged it {'on the forge' if pull else 'by hand'}"
            steps.note(change, run, Action.MERGE, seen.target, commit, self._base_before, reason)
        return after_merge.merged(change, self._delivery, commit)

    def _must_catch_up(self) -> bool:
        delivery, seen = self._delivery, self._seen
        if not seen.behind or (seen.head == seen.fork and not self._has_work):
            return False
        if seen.onto != seen.target:
            return True
        if approvals.is_given(delivery.approval, self._change.now) and delivery.stage in IN_QUEUE:
            return seen.lacks_run_below  # Otherwise it may join a batch as it is.
        is_waiting = delivery.stage == Stage.QUEUED or self._run.options.stack_on is not None
        return is_waiting and seen.lacks_latest_merge

    def _repair(self, trouble: Trouble) -> Waits:
        return repairs.begin(self._change, self._delivery, trouble)
