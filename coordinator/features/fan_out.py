"""Inputs and `for_each`: a plan is expanded when it is submitted, or when a task's result is in."""

from functools import partial

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access import locating
from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Added, Feature
from coordinator.engine.lifecycle import progress
from coordinator.engine.lifecycle.new_tasks import NewTasks
from coordinator.features.fixes.authors import in_its_conversation
from coordinator.features.fixes.checked_work import Graph
from coordinator.features.fixes.cycles import hold_back
from coordinator.store.tables import Attempt, Run, Task, Wait
from wavelease.api.report import TaskStatus
from wavelease.api.wire import Assignment
from wavelease.base.text import counted
from wavelease.errors import PlanError, Problem
from wavelease.plan import expanding, placeholders
from wavelease.plan.loader import Plan
from wavelease.plan.roster import Role

_EXPANDING = "is about to fan out"


class FanOut(Feature):
    def prepare(self, run: Run, submitted: Plan, warnings: list[str]) -> Plan:
        expanded = expanding.expand(submitted, partial(locating.files_at_base, self.backend))
        run.run_id = expanded.run_id or run.run_id
        return expanded

    def tasks_added(self, change: Change, run: Run, added: Added) -> None:
        for spec in (spec for spec in added.specs if spec.for_each):
            if added.existing:
                raise PlanError([Problem("`for_each` is only for a plan's tasks", task=spec.alias)])
            # It stands in for its tasks until they are known, and itself writes nothing.
            task = change.session.get_one(Task, added.ids[spec.alias])
            task.role, task.writes = Role.META, []

    def hold(self, session: Session, task: Task) -> str | None:
        return _EXPANDING if task.spec.for_each else None

    def assign(self, session: Session, attempt: Attempt, assignment: Assignment) -> None:
        task = attempt.task
        assignment.env = placeholders.as_variables(task.run.options, task.spec) | assignment.env

    def review(self, change: Change, run: Run) -> None:
        held = select(Task).filter_by(run_key=run.key, status=TaskStatus.BLOCKED, role=Role.META)
        for task in change.session.scalars(held.filter_by(wait=Wait.HELD)).all():
            if task.spec.for_each:
                _fan_out(change, task, task.spec.for_each.result_of or "")


def _fan_out(change: Change, task: Task, source: str) -> None:
    run, graph = task.run, Graph.of(change.session, task.run)
    lister = in_its_conversation(change.session, graph.by_alias[source])
    result = next((one.result for one in reversed(lister) if one.status == TaskStatus.DONE), None)
    try:
        specs = expanding.for_result(run.options, task.spec, result or "", len(graph.by_alias))
    except PlanError as error:
        # Directors read a task's note, so it quotes no item.
        (problem,) = error.problems
        field = problem.message.partition(":")[0]
        why = f"an item of {source}'s result cannot stand in `{field}`; tell {source}, and retry"
        progress.fail(change, task, problem.message if problem.task == task.alias else why)
        return
    specs = [spec.model_copy(update={"alias": graph.unused(spec.alias)}) for spec in specs]
    if specs:
        new = NewTasks(run, specs, graph.by_alias)
        new.store(change)
        made = change.session.scalars(
            select(Task)
            .filter_by(run_key=run.key)
            .offset(len(graph.by_alias))
            .order_by(Task.position)
        ).all()
        for dependent in graph.below[task.alias]:
            hold_back(change, dependent, list(made), soft=False, what=f"the tasks of {task.alias}")
    task.unchanged_because = None if specs else f"the result of {source} is an empty list"
    progress.complete(change, task, f"fans out into {counted(len(specs), 'task')}")
    progress.apply_holds(change, run)
