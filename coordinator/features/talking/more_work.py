"""Adds a task to work that was thought finished, and has the result checked as that work was."""

from sqlalchemy import select

from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Added
from coordinator.engine.core.queries import wrong_state
from coordinator.engine.lifecycle import progress
from coordinator.engine.lifecycle.new_tasks import NewTasks
from coordinator.engine.rules.states import UNDONE
from coordinator.features.fixes.checked_work import Graph
from coordinator.features.fixes.cycles import hold_back
from coordinator.store.tables import Dependency, Given, Run, Task, Wait
from wavelease.api.report import RunStatus
from wavelease.plan import model as plan
from wavelease.plan.roster import Role


def require_possible(change: Change, run: Run, graph: Graph) -> None:
    if run.status == RunStatus.CANCELLED:
        raise wrong_state(f"Run {run.run_id} is cancelled. Retry it first.")
    for feature in change.features:
        feature.tasks_added(change, run, Added([], {}, graph.by_alias))


def append(change: Change, run: Run, graph: Graph, spec: plan.Task, role: Role) -> Task:
    new = NewTasks(run, [spec], graph.by_alias, role=role)
    new.store(change)
    task = graph.by_alias[spec.alias] = change.session.get_one(Task, new.ids[spec.alias])
    return task


def checkers_of(graph: Graph, author: Task | None) -> list[Task]:
    """The latest round of each check of the author's work; with no author, of any work."""
    latest = {
        graph.first_round(task): task
        for task in graph.by_alias.values()
        if task.role == Role.CHECKER and not (task.waived or graph.original(task).purpose)
    }
    if author is None:
        return list(latest.values())
    below = graph.downstream([author])

    def checks_it(checker: Task) -> bool:
        has_fixed_for_it = any(author.alias in one.spec.depends_on for one in graph.rounds(checker))
        return has_fixed_for_it or author.alias in graph.checked_by(checker)

    return [task for task in latest.values() if task.alias in below and checks_it(task)]


def check_again(change: Change, graph: Graph, work: Task, checkers: list[Task]) -> None:
    """A check that has not started waits for the new work. Any other is made once more."""
    run, again = work.run, dict[str, Task]()
    for checker in sorted(checkers, key=lambda task: graph.original(task).wave):
        if not checker.attempts:
            wait_for(change, checker, work)
            continue
        if run.options.deliver != "branch" and checker.status not in UNDONE:
            continue  # Its delivery has each new commit reviewed.
        first = change.session.get_one(Task, graph.first_round(checker))
        above = (graph.by_alias[name] for name in graph.original(checker).spec.depends_on)
        needs = [again.get(graph.first_round(task), task).alias for task in above]
        alias = graph.unused(f"{first.alias[:90]}-after-{work.alias[:90]}")
        changes = {"alias": alias, "agent": first.spec.agent, "depends_on": [*needs, work.alias]}
        spec = checker.spec.model_copy(update=changes)
        copy = again[first.id] = append(change, run, graph, spec, Role.CHECKER)
        copy.given = Given(repeats=first.id)
        for earlier in graph.stands_for(checker):
            stand_in_for(change, graph, earlier, copy)
        if checker.wait == Wait.FIX:
            change.review(run)  # The copy takes its findings over.


def stand_in_for(change: Change, graph: Graph, earlier: Task, later: Task) -> None:
    """What waits for the earlier task, and has not started, waits for the later one too."""
    for dependent in graph.below[earlier.alias]:
        if dependent.recheck_of != earlier.id and earlier.alias in dependent.spec.depends_on:
            wait_for(change, dependent, later)
    if earlier.status in UNDONE:
        earlier.waived = True
        progress.release(change, earlier, only_soft=False)


def wait_for(change: Change, task: Task, other: Task) -> None:
    edge = select(Dependency).filter_by(task_id=task.id, needs_id=other.id)
    if not change.session.scalar(edge):
        hold_back(change, task, [other], soft=False, what=other.alias)
