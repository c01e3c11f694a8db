"""A run's whole graph, with so little of each task that a large one is quick to read."""

from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from sqlalchemy import select

from coordinator.access.loaders import reading_run
from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.store.tables import Dependency, Task
from wavelease.api.report import TaskStatus


@dataclass(eq=False)
class Node:
    alias: str
    status: TaskStatus
    wave: int = 0
    """Its depth as the graph stands now: a fix cycle pushes back what waits for it."""
    needs: list["Node"] = field(default_factory=list, repr=False)
    rechecks: "Node | None" = None
    cycle: int = 0
    """For a fix or a re-check, the number of its fix cycle."""


def outline(backend: Backend, principal: Principal, run_id: str) -> list[Node]:
    """In the plan's order."""
    with reading_run(backend, principal, run_id) as (session, run):
        tasks = select(Task.id, Task.alias, Task.status, Task.recheck_of).filter_by(run_key=run.key)
        nodes = dict[str, Node]()
        for id_, alias, status, recheck_of in session.execute(tasks.order_by(Task.position)):
            ready = run.hosted and status == TaskStatus.QUEUED
            nodes[id_] = node = Node(alias, TaskStatus.PENDING if ready else status)
            if recheck_of:
                node.rechecks, node.cycle = nodes[recheck_of], nodes[recheck_of].cycle + 1
        edges = select(Dependency.task_id, Dependency.needs_id)
        for task_id, needs_id in session.execute(
            edges.where(Dependency.task_id == Task.id, Task.run_key == run.key)
        ):
            nodes[task_id].needs.append(nodes[needs_id])
    for node in TopologicalSorter({node: node.needs for node in nodes.values()}).static_order():
        node.wave = max((needed.wave + 1 for needed in node.needs), default=0)
        for needed in node.needs if node.rechecks else ():
            needed.cycle = needed.cycle or node.cycle  # The fix is all else that it waits for.
    return list(nodes.values())
