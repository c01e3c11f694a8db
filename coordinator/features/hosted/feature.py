"""How hosted runs attach to the engine."""

from datetime import datetime

from sqlalchemy.orm import Session

from coordinator.access import locating
from coordinator.access.principal import Principal
from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Added, Feature
from coordinator.engine.lifecycle import progress
from coordinator.features.hosted import driver, interruptions, repairs
from coordinator.store.tables import Attempt, Run, Task
from wavelease.api.report import Outcome, RunStatus, RunSummary
from wavelease.base.text import listed
from wavelease.plan.loader import Plan
from wavelease.plan.model import Roster

_FOR_WORKERS = (
    *("branch", "setup", "budget", "harness", "fix", "max_attempts", "env", "secrets", "copy"),
    *("lease_scope", "project_config"),
)


class Hosted(Feature):
    def prepare(self, run: Run, submitted: Plan, warnings: list[str]) -> Plan:
        run.hosted = submitted.dispatch == "host"
        if not run.hosted:
            return submitted
        if repo := submitted.repo:
            run.repository = locating.identity(self.backend, repo)
            roster = locating.roster_of(self.backend, repo, submitted.base)
            warnings += [] if roster else [f"the agents.yaml of {repo} could not be looked for"]
            submitted = submitted._with_roster(roster or Roster())
        return _as_hosted(submitted, warnings)

    def admit(self, change: Change, principal: Principal, run: Run) -> None:
        if run.hosted:
            run.active_at, run.metered = change.now, False

    def may_extend(self, change: Change, principal: Principal, run: Run) -> None:
        if run.hosted:
            driver.require_driver(principal, run)
            driver.note_activity(change, run)

    def tasks_added(self, change: Change, run: Run, added: Added) -> None:
        if run.hosted and added.existing:
            repairs.stand_in_for_failures(change, added)

    def run_reopened(self, change: Change, run: Run) -> None:
        if run.hosted:
            run.active_at = change.now

    def attempt_ended(self, change: Change, attempt: Attempt) -> bool:
        """Its driver judges and repairs the work, so there is no cap and no fix cycle."""
        task = attempt.task
        if not task.run.hosted:
            return False
        if attempt.outcome == Outcome.SUCCEEDED:
            progress.complete(change, task)
        elif attempt.outcome == Outcome.FAILED:
            progress.fail(change, task, "its driver said so")
        elif task.run.cancelling:
            return False
        else:
            progress.make_ready(change, task, "queued for another attempt")
        return True

    def task_ended(self, change: Change, task: Task) -> None:
        """The run keeps its paths until its memory task ends, in whatever way."""
        if (run := task.run).hosted and task.spec.agent == "memory":
            run.options = run.options.model_copy(update={"reserve": False})
            run.awaits_reservation = False
            change.ledger.release(run.key)

    def run_cancelling(self, change: Change, run: Run) -> None:
        if run.hosted:
            interruptions.end_attempts(change, run, Outcome.STOPPED, "the run was cancelled")

    def run_ending(self, change: Change, run: Run, status: RunStatus) -> RunStatus | None:
        """After a failure it stays open, to be extended."""
        return None if run.hosted and status == RunStatus.FAILED else status

    def outlasts_tasks(self, run: Run) -> bool:
        return run.hosted

    def run_ended(self, change: Change, run: Run) -> None:
        run.active_at, run.interrupted = None, False

    def summarise(self, session: Session, run: Run, summary: RunSummary) -> None:
        summary.driver_quiet = driver.quiet_for(session, run) > self.backend.settings.stall_after

    def tick(self, now: datetime) -> None:
        interruptions.interrupt_idle_runs(self.backend, now)


def _as_hosted(plan: Plan, warnings: list[str]) -> Plan:
    given = plan.model_dump(exclude_defaults=True, exclude={"tasks"})
    if ignored := [name for name in _FOR_WORKERS if name in given]:
        warnings.append(
            f"no worker does a hosted run's tasks, so these do nothing: {listed(ignored)}"
        )
    has_memory = any(task.agent == "memory" for task in plan.tasks)
    return plan.model_copy(update={"reserve": has_memory if plan.reserve is None else plan.reserve})
