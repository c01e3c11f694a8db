"""A hosted run's fix cycle, which its driver adds as an extension."""

from sqlalchemy import select

from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Added
from coordinator.features.fixes import cycles
from coordinator.store.tables import Dependency, Task
from wavelease.api.report import TaskStatus, Verdict
from wavelease.errors import PlanError, Problem


def stand_in_for_failures(change: Change, new: Added) -> None:
    """What needed the failed tasks waits for the new ones instead."""
    specs, existing = new.specs, new.existing
    after = [existing[name] for name in new.after]
    failed = [t for t in after if t.status == TaskStatus.FAILED or t.verdict == Verdict.FAIL]
    needed = {name for spec in specs for name in spec.depends_on}
    last = [change.session.get_one(Task, new.ids[s.alias]) for s in specs if s.alias not in needed]
    upstream = [name for name in needed if name in existing]
    for name in upstream:  # These cannot wait for tasks that wait for them.
        upstream += [above for above in existing[name].spec.depends_on if above not in upstream]
    behind = select(Dependency, Task).join(Task, Task.id == Dependency.task_id)
    edges = change.session.execute(
        behind.where(Dependency.needs_id.in_(t.id for t in failed))
    ).all()
    for edge, task in edges:
        if not edge.met and task.alias in upstream and task.status == TaskStatus.PENDING:
            failure = change.session.get_one(Task, edge.needs_id).alias
            message = (
                f"{task.alias!r} waits for the failed {failure!r}, so the new tasks could never "
                "start. Follow only tasks that have ended; the others will wait for the new ones"
            )
            raise PlanError([Problem(message)])
    for task in {task for edge, task in edges if task.alias in existing and not edge.soft}:
        if task.alias not in upstream:
            cycles.hold_back(change, task, last, soft=False)
    for edge, task in edges:
        if not edge.met and task.alias in existing and task.alias not in upstream:
            edge.met, task.unmet = True, task.unmet - 1
    for task in failed:
        task.waived = task.status == TaskStatus.FAILED
