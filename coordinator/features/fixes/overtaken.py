"""A check that fails while more work is on its way: the next check of that work settles it.

A fix cycle of its own would pay a second time for what the next check is about to find.
"""

from coordinator.engine.core.change import Change
from coordinator.engine.rules.states import IDLE
from coordinator.features.fixes.checked_work import Graph
from coordinator.store.tables import Task
from wavelease.api.report import TaskStatus


def next_round(graph: Graph, checker: Task) -> Task | None:
    """One that has started counts only if it was shown this check's findings."""
    for task in reversed(graph.by_alias.values()):
        if task is checker:
            break
        if task.given and task.given.repeats == graph.first_round(checker) and not task.waived:
            has_it = checker.id in task.given.settles and task.status != TaskStatus.DONE
            if has_it or (task.status in IDLE and not task.attempts):
                return task
    return None


def hand_over(change: Change, checker: Task, later: Task) -> None:
    given = later.given
    if given and checker.id not in given.settles:
        findings = [*(given.findings or ()), *checker.findings]
        later.given = given.model_copy(
            update={"findings": findings, "settles": [*given.settles, checker.id]}
        )
        checker.note = f"its findings go to {later.alias}, which checks the newer work"
        change.record(checker.run, "task.waiting", checker.note, checker)
