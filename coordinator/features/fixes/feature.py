"""How fix cycles attach to the engine."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Feature
from coordinator.engine.core.queries import has_task
from coordinator.engine.lifecycle import progress
from coordinator.engine.rules import graph
from coordinator.engine.rules.endings import objection
from coordinator.engine.rules.states import IDLE, LIVE
from coordinator.features.fixes import cycles, diffs, overtaken
from coordinator.features.fixes.checked_work import Graph
from coordinator.features.predecessors import checks_blind, merged
from coordinator.store.tables import Attempt, Run, Task, Wait
from wavelease.api.context import Context
from wavelease.api.report import Outcome, TaskStatus
from wavelease.plan.roster import Role


class Fixes(Feature):
    kinds = (cycles.CAP,)

    def inform(self, session: Session, attempt: Attempt, context: Context) -> None:
        for id_ in attempt.task.settles:
            context.findings = merged([*context.findings, *session.get_one(Task, id_).findings])
        if checks_blind(attempt.task):
            context.checked_work = diffs.checked_by(session, attempt.task)

    def attempt_ended(self, change: Change, attempt: Attempt) -> bool:
        task = attempt.task
        options = task.run.options
        may_fix = task.run.has_models if options.fix is None else options.fix
        if attempt.outcome != Outcome.SUCCEEDED or not (reason := objection(task)):
            return False
        # Few runs have such a check, and a graph takes all of a run's tasks.
        is_added = (Task.role == Role.CHECKER) & Task.given.is_not(None)
        may_have_one = has_task(change.session, task.run, (*IDLE, *LIVE), is_added)
        later = (
            overtaken.next_round(Graph.of(change.session, task.run), task) if may_have_one else None
        )
        if may_fix or later:
            _await_fix(change, task, f"{reason}, so it waits for a fix")
        if later:
            overtaken.hand_over(change, task, later)
        return task.wait == Wait.FIX

    def task_ended(self, change: Change, task: Task) -> None:
        """A checker that has failed its work ends as its re-check does."""
        for id_ in task.earlier_checks:
            if (earlier := change.session.get_one(Task, id_)).wait != Wait.FIX:
                continue
            if task.status == TaskStatus.DONE:
                progress.complete(change, earlier, f"done, as {task.alias} is")
            else:
                reason = f"its findings stand, as {task.alias} is {task.status}"
                progress.fail(change, earlier, reason)

    def task_retried(self, change: Change, task: Task) -> bool:
        if task.role != Role.CHECKER:
            return False
        later = select(Task).filter_by(run_key=task.run_key, role=Role.CHECKER, waived=False)
        later = later.where((Task.recheck_of == task.id) | Task.given.is_not(None))
        for again in change.session.scalars(later).all():
            if task.id in again.earlier_checks:
                _await_fix(change, task, f"waits for its re-check, {again.alias}")
                return True
        return False

    def review(self, change: Change, run: Run) -> None:
        cycles.review(change, run)


def _await_fix(change: Change, checker: Task, reason: str) -> None:
    graph.block(change, checker, Wait.FIX, reason)
    progress.release(change, checker, only_soft=True)
