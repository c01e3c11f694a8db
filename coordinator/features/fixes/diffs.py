"""What a model checker is shown of the work that it checks."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from coordinator.features.fixes.checked_work import Graph
from coordinator.store.tables import Patch, Task
from wavelease.api.context import CheckedWork

_DIFFS_BUDGET = 4_000_000


def checked_by(session: Session, checker: Task) -> list[CheckedWork]:
    """The work of the implementers that it checks, and then each fix of it."""
    graph, fixes = Graph.of(session, checker.run), list[Task]()
    check = checker
    while check.recheck_of:
        fixes.insert(0, graph.by_alias[check.spec.depends_on[0]])
        check = session.get_one(Task, check.recheck_of)
    checked = [t for t in graph.work_of(checker).implementers + fixes if not t.waived]
    share = _DIFFS_BUDGET // max(len(checked), 1)
    patches = select(Patch.task_id, func.substr(Patch.text, 1, share)).join(Task)
    diffs = dict(session.execute(patches.where(Task.id.in_(t.id for t in checked))).all())
    return [
        CheckedWork(
            alias=task.alias,
            description=task.spec.description or task.spec.run or "",
            commit=task.commit,
            diff=diffs.get(task.id, ""),
        )
        for task in checked
    ]
