"""The verdicts that a commit needs: one from each checker of the plan, and the product's own."""

from collections import defaultdict

from coordinator.engine.core.change import Change
from coordinator.features import products
from coordinator.features.delivery.state import tasks
from coordinator.features.delivery.state.messages import Seen
from coordinator.features.fixes.checked_work import Graph, Reviewer
from coordinator.store.tables import Delivery, Purpose, Task
from wavelease.api.delivery import Review
from wavelease.api.report import TaskStatus
from wavelease.plan import model as plan
from wavelease.plan.roster import Role

_MOST_BRIEFS = 10


def missing(change: Change, delivery: Delivery, seen: Seen) -> list[plan.Task]:
    """Notes the verdicts that stand. Returns a task for each that is stale, or was never given."""
    run, graph = delivery.run, Graph.of(change.session, delivery.run)
    wanted, latest = defaultdict[Reviewer, list[plan.Task]](list), dict[Reviewer, Task]()
    current = list[Task]()
    for task in graph.by_alias.values():
        if task.role == Role.CHECKER and task.purpose in (None, Purpose.REVIEW):
            reviewer = graph.reviewer(task)
            if task.checked_commit and (task.status == TaskStatus.DONE or task.waived):
                current += [graph.original(task)] if _stands(delivery, task) else []
                is_worse = reviewer in latest and _stands(delivery, latest[reviewer])
                if _stands(delivery, task) or not is_worse:
                    latest[reviewer] = task
            if not (task.recheck_of or task.purpose or task.waived):
                wanted[reviewer].append(task.spec)
    for agent in products.reviewers(change.session, run, seen.changed):
        wanted.setdefault((agent, None), [])

    delivery.reviews = [
        Review(task=t.alias, agent=t.spec.agent, verdict=t.verdict, commit=t.checked_commit or "")
        for reviewer in wanted
        if (t := latest.get(reviewer))
    ]
    # One that has several tasks has seen this commit in all of them, or in a review of the whole.
    of_whole = {graph.reviewer(task) for task in current if task.purpose}
    aliases = {task.alias for task in current}
    authors = [task.alias for task in graph.implementers]
    return [
        _again(reviewer, specs, seen).model_copy(update={"depends_on": authors})
        for reviewer, specs in wanted.items()
        if reviewer not in of_whole and not (specs and all(one.alias in aliases for one in specs))
    ]


def ask_for(change: Change, delivery: Delivery, specs: list[plan.Task]) -> None:
    for spec in specs:
        task = tasks.append(change, delivery.run, Purpose.REVIEW, spec)
        task.checked_commit = delivery.head  # So that skipping it holds for this commit alone.


def _stands(delivery: Delivery, check: Task) -> bool:
    return check.checked_commit in delivery.commits


def _again(reviewer: Reviewer, specs: list[plan.Task], seen: Seen) -> plan.Task:
    """All of one reviewer's tasks become one, for the change as a whole."""
    agent, command = reviewer
    spec = specs[-1] if specs else plan.Task(alias=agent, agent=agent, description="Review")
    briefs = list(dict.fromkeys(one.description for one in specs if one.description))
    whole = [] if command else [f"Review the whole change: `git diff {seen.fork} HEAD`."]
    changes = {
        "alias": f"{spec.alias[:150]}-at-{(seen.head or '')[:7]}",
        "description": "\n\n".join([*whole, *briefs[:_MOST_BRIEFS]]),
        "approval": spec.approval and bool(command),
    }
    return spec.model_copy(update=changes)
