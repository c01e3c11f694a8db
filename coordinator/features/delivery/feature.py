"""How delivery attaches to the engine."""

from collections.abc import Iterator

from sqlalchemy.orm import Session

from coordinator.access.principal import Principal
from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Added, Feature, Limit
from coordinator.engine.core.queries import open_runs_on_branch
from coordinator.engine.lifecycle import progress
from coordinator.engine.rules.endings import objection
from coordinator.features.delivery import admission, run_endings, views
from coordinator.features.delivery.merge import approvals, deployments, repairs, stacks
from coordinator.features.delivery.state import obstacles, records, steps
from coordinator.features.status import summaries
from coordinator.store.tables import Attempt, Purpose, Run, Task
from wavelease.api.delivery import Action, Stage
from wavelease.api.directing import Stuck
from wavelease.api.report import Outcome, RunStatus, RunSummary, Verdict
from wavelease.api.wire import Assignment
from wavelease.errors import PlanError, Problem
from wavelease.plan.loader import Plan

_DEPLOYING = (Purpose.DEPLOY, Purpose.VERIFY)


class Delivery(Feature):
    kinds = (approvals.KIND, stacks.KIND, deployments.KIND, repairs.CAP, obstacles.KIND)

    def prepare(self, run: Run, submitted: Plan, warnings: list[str]) -> Plan:
        if faults := [Problem(message) for _, message in submitted.mismatches()]:
            raise PlanError(faults)
        return submitted

    def admit(self, change: Change, principal: Principal, run: Run) -> None:
        may_share = run.options.branch or run.options.has_delivery
        sharing = open_runs_on_branch(change.session, run) if may_share else []
        if delivery := admission.prepare(change.session, run, sharing):
            admission.begin(change, delivery)

    def tasks_added(self, change: Change, run: Run, added: Added) -> None:
        if added.existing:
            run_endings.before_more_work(change, run)

    def run_retried(self, change: Change, run: Run) -> None:
        if delivery := records.of(change.session, run):
            run_endings.before_retry(change, delivery)

    def may_hold(self, run: Run) -> bool:
        return run.options.has_delivery

    def hold(self, session: Session, task: Task) -> str | None:
        if (delivery := records.of(session, task.run)) is None:
            return None
        if not delivery.examined:
            return "waits to hear whether the repository allows its delivery"
        if delivery.stage == Stage.STACKED:
            return f"waits for run {task.run.options.stack_on}, which it is stacked on"
        return deployments.hold(session, task) if task.purpose == Purpose.DEPLOY else None

    def limits(self, task: Task) -> Iterator[Limit]:
        if task.purpose in _DEPLOYING:
            yield Limit("deployment", task.run.repository, 1, "a repository's deployments")

    def claiming(self, change: Change, task: Task) -> None:
        if task.purpose == Purpose.DEPLOY:
            change.tenant.lock()
            deployments.void_if_outdated(change, task)

    def attempt_started(self, change: Change, attempt: Attempt) -> None:
        if attempt.task.purpose == Purpose.DEPLOY:
            deployments.begin(change, attempt.task)

    def assign(self, session: Session, attempt: Attempt, assignment: Assignment) -> None:
        task = attempt.task
        assignment.pristine = task.purpose in (*_DEPLOYING, Purpose.GATE)
        if task.purpose in _DEPLOYING:
            assignment.secrets = task.run.options.all_secrets

    def landed(self, change: Change, attempt: Attempt, commit: str) -> None:
        if delivery := records.of(change.session, attempt.task.run):
            records.note_commit(change, delivery, commit)

    def attempt_ended(self, change: Change, attempt: Attempt) -> bool:
        task, worked = attempt.task, attempt.outcome == Outcome.SUCCEEDED
        if task.purpose in _DEPLOYING:
            deployments.wake_others(change, task.run)
        is_lost_again = attempt.outcome == Outcome.LOST and attempt.number > 1
        has_broken = attempt.outcome == Outcome.FAILED or is_lost_again
        if task.given and task.given.together and has_broken:
            # Any of the runs may have broken the setup or hung the gate, so none is charged yet.
            task.verdict, task.checked_commit, worked = Verdict.FAIL, task.given.commit, True
        if task.purpose == Purpose.DEPLOY and attempt.outcome:
            deployments.end(change, task, attempt.outcome)
            # Its approval is used up.
            return not (worked or task.run.cancelling) and progress.hold_for_a_person(change, task)
        if worked and task.purpose == Purpose.GATE:
            progress.complete(change, task)  # The delivery reads its verdict.
            return True
        if worked and task.purpose == Purpose.VERIFY and (reason := objection(task)):
            progress.fail(change, task, reason)  # No fix cycle can undo a deployment.
            return True
        return False

    def task_ended(self, change: Change, task: Task) -> None:
        if task.purpose == Purpose.VERIFY:
            deployments.wake_others(change, task.run)

    def review(self, change: Change, run: Run) -> None:
        deployments.review(change, run)

    def run_changed(self, change: Change, run: Run) -> None:
        records.wake(change, run)

    def run_cancelling(self, change: Change, run: Run) -> None:
        if run.options.has_delivery and steps.under_way(change.session, run, Action.MERGE):
            records.wake(change, run)  # It may still be taken out of a batch, or a forge's queue.

    def run_abandoned(self, change: Change, run: Run, why: str) -> None:
        run_endings.give_up(change, run, why)

    def run_ending(self, change: Change, run: Run, status: RunStatus) -> RunStatus | None:
        if run.options.has_delivery:
            change.seen_whole.add(run.key)  # It looks at the branch for itself.
        return run_endings.after_its_tasks(change, run, status)

    def outlasts_tasks(self, run: Run) -> bool:
        return run.options.has_delivery

    def run_ended(self, change: Change, run: Run) -> None:
        run_endings.after_its_run(change, run)

    def summarise(self, session: Session, run: Run, summary: RunSummary) -> None:
        if delivery := records.of(session, run):
            shown = views.of_delivery(session, delivery)
            summary.delivery = views.masked(shown) if summary.masked else shown
            summary.pull_request = delivery.pull_url
            summary.settled = summary.settled and _is_settled(session, run)

    def stuck(self, session: Session, run: Run) -> Iterator[Stuck]:
        delivery = records.of(session, run)
        if delivery and delivery.waiting_on and delivery.needs_a_person:
            yield Stuck(run_id=run.run_id, alias=None, reason=delivery.waiting_on)


def _is_settled(session: Session, run: Run) -> bool:
    """Of a run that is still. While it waits for another, it can move as long as that one can."""
    seen = {run.key}
    while True:
        delivery = records.of(session, run) if run.status == RunStatus.RUNNING else None
        if delivery is None or delivery.waiting_on is None:
            return True
        ahead = session.get(Run, delivery.behind) if delivery.behind else None
        if ahead is None or ahead.key in seen:
            return delivery.needs_a_person
        if not summaries.is_still(session, ahead, summaries.counts_of(session, ahead)):
            return False
        seen.add((run := ahead).key)
