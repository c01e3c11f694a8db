"""Adds the tasks that a delivery needs to its run."""

from collections.abc import Sequence

from sqlalchemy import select

from coordinator.engine.core.change import Change
from coordinator.engine.lifecycle.new_tasks import NewTasks
from coordinator.features.fixes.checked_work import Graph
from coordinator.features.runs import retries
from coordinator.store.tables import Given, Purpose, Run, Task
from wavelease.api.report import TaskStatus
from wavelease.plan import model as plan
from wavelease.plan.roster import Role

# Whatever the plan has made of the agents that these tasks name.
_ROLES = {Purpose.REPAIR: Role.IMPLEMENTER, Purpose.DEPLOY: Role.META}


def append(
    change: Change, run: Run, purpose: Purpose, spec: plan.Task, given: Given | None = None
) -> Task:
    """With no `depends_on`, it follows the last task that is done."""
    graph = Graph.of(change.session, run)
    done = [task for task in graph.by_alias.values() if task.status == TaskStatus.DONE]
    last = sorted(done, key=lambda task: (task.wave, task.position))[-1:]
    needs = spec.depends_on or [task.alias for task in last]
    spec = spec.model_copy(update={"alias": graph.unused(spec.alias), "depends_on": needs})
    new = NewTasks(run, [spec], graph.by_alias, role=_ROLES.get(purpose, Role.CHECKER))
    with retries.reopened(change, run, "by its delivery"):
        new.store(change)
    task = change.session.get_one(Task, new.ids[spec.alias])
    task.purpose, task.given = purpose, given
    change.record(run, "run.extended", f"its delivery added {task.alias}")
    return task


def added_for(change: Change, run: Run, purpose: Purpose) -> Sequence[Task]:
    query = select(Task).filter_by(run_key=run.key, purpose=purpose)
    return change.session.scalars(query.order_by(Task.position)).all()


def last_author(change: Change, run: Run) -> Task | None:
    """Workers that serve its queue are known to have what the project needs."""
    query = select(Task).filter_by(run_key=run.key, role=Role.IMPLEMENTER)
    return change.session.scalar(query.order_by(Task.position.desc()).limit(1))
