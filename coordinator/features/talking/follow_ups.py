"""Has a task that is done go on: a new task, in the same conversation."""

from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import wrong_state
from coordinator.engine.lifecycle import progress
from coordinator.features.fixes import authors
from coordinator.features.fixes.checked_work import Graph
from coordinator.features.runs import retries
from coordinator.features.talking import more_work
from coordinator.store.tables import Given, Task
from wavelease.base.paths import coarsened
from wavelease.plan.roster import Role


def append(change: Change, earlier: Task) -> Task:
    run, graph = earlier.run, Graph.of(change.session, earlier.run)
    first, *later = authors.in_its_conversation(change.session, earlier)
    if first.purpose:
        raise wrong_state(f"Task {earlier.alias!r} is not one of the plan's. Tell one that is.")
    more_work.require_possible(change, run, graph)
    # A fix has a description of its own, and no `verify`.
    like = [first, *(task for task in later if task.given and task.given.follows_up)]
    alias = graph.unused(f"{first.alias[:150]}-follow-up-{len(like)}")
    spec = like[-1].spec.model_copy(update={"alias": alias, "depends_on": [earlier.alias]})
    if spec.writes:
        spec.writes = coarsened([*spec.writes, *earlier.writes])
    is_checker = first.role == Role.CHECKER
    checkers = more_work.checkers_of(graph, first) if first.role == Role.IMPLEMENTER else []
    with retries.reopened(change, run, "for a follow-up", even_completed=True):
        task = more_work.append(change, run, graph, spec, first.role)
        repeats = graph.first_round(first) if is_checker else None
        task.given = Given(follows_up=True, repeats=repeats)
        authors.go_on_from(change, task, earlier)
        for one in (first, *later):
            for dependent in graph.below[one.alias]:
                if dependent not in later and not dependent.recheck_of:
                    more_work.wait_for(change, dependent, task)
        more_work.check_again(change, graph, task, checkers)
    progress.apply_holds(change, run)
    change.record(run, "run.extended", f"{alias} follows {earlier.alias} up")
    return task
