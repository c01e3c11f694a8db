"""A check that fails while more work is on its way: the next check of that work settles it.

A fix cycle of its own would pay a second time for what the next check is about to find.
"""

from coordinator.engine.core import decisions
from coordinator.engine.core.change import Change
from coordinator.engine.rules.states import IDLE, LIVE
from coordinator.features.fixes.checked_work import Graph
from coordinator.store.tables import Task


def next_round(graph: Graph, checker: Task) -> Task | None:
    """One that has started counts only if it was shown this check's findings."""
    if (settler := graph.settler(checker)) and settler.status in (*IDLE, *LIVE):
        return settler
    for task in reversed(graph.by_alias.values()):
        if task is checker:
            break
        is_a_round = task.given and task.given.repeats == graph.first_round(checker)
        if is_a_round and task.status in IDLE and not task.attempts:
            return task
    return None


def hand_over(change: Change, checker: Task, later: Task) -> None:
    if (given := later.given) and checker.id not in later.settles:
        later.given = given.model_copy(update={"settles": [*given.settles, checker.id]})
        checker.note = f"its findings go to {later.alias}, which checks the newer work"
        change.record(checker.run, "task.waiting", checker.note, checker)
        for decision in decisions.pending_on(change, checker):
            decisions.retire(change, decision, checker.note)
