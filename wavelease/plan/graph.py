"""The shape of a plan's task graph: what makes it unsound, its waves and its longest chains."""

import re
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple, Protocol

from wavelease.base.text import suggestion
from wavelease.plan.roster import Role

# Looking for the nearest alias reads all of them, so a plan with many mistakes gets few hints.
_MOST_SUGGESTIONS = 10
_MOST_CYCLES = 10
SAME_ITEM = re.compile(r":\{\{\s*item\s*\}\}$")


class Node(Protocol):
    @property
    def alias(self) -> str: ...
    @property
    def agent(self) -> str: ...
    @property
    def depends_on(self) -> Sequence[str]: ...


class Fault(NamedTuple):
    position: int
    key: str
    message: str


def faults(tasks: Sequence[Node], roles: Mapping[str, Role] | None) -> list[Fault]:
    """Every reason why these tasks cannot run as a graph. With no `roles`, any agent passes."""
    found: list[Fault] = []
    positions: dict[str, int] = {}
    for position, task in enumerate(tasks):
        if positions.setdefault(task.alias, position) != position:
            found.append(Fault(position, "alias", "another task has this alias"))
    for position, task in enumerate(tasks):
        if roles and task.agent not in roles:
            found.append(Fault(position, "agent", _unknown(task.agent, roles)))
        for name in task.depends_on:
            if name not in positions:
                hint = suggestion(name, positions) if len(found) < _MOST_SUGGESTIONS else ""
                found.append(Fault(position, "depends_on", f"unknown dependency {name!r}{hint}"))

    edges = {
        alias: [name for name in tasks[position].depends_on if name in positions]
        for alias, position in positions.items()
    }
    for cycle in _cycles(edges):
        message = f"the dependencies form a cycle: {' -> '.join(cycle)}"
        found.append(Fault(positions[cycle[0]], "depends_on", message))
    for position in _checkers_of_nothing(tasks, roles or {}, positions):
        message = "this checker has no implementer upstream; add what it checks to depends_on"
        found.append(Fault(position, "alias", message))
    return found


def needs_of_a_fan_out(depends_on: Sequence[str], result_of: str | None) -> list[str]:
    """Before it is expanded, `ALIAS:{{ item }}` stands for all of that fan-out."""
    named = (SAME_ITEM.sub("", name) for name in depends_on)
    return list(dict.fromkeys([*named, *filter(None, [result_of])]))


def unfit_fixer(agent: str | None, roles: Mapping[str, Role] | None) -> str | None:
    if agent is None or roles is None or roles.get(agent) == Role.IMPLEMENTER:
        return None
    if agent not in roles:
        return f"fix: {_unknown(agent, roles)}"
    return f"fix: {agent!r} is a {roles[agent]}, and only an implementer's changes land"


def _unknown(agent: str, roles: Mapping[str, Role]) -> str:
    return f"unknown agent {agent!r}{suggestion(agent, roles) or '; define it under `agents`'}"


def _cycles(edges: dict[str, list[str]]) -> Iterator[list[str]]:
    for _ in range(_MOST_CYCLES):
        try:
            TopologicalSorter(edges).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            yield cycle
            edges[cycle[0]].remove(cycle[1])
        else:
            return


def _checkers_of_nothing(
    tasks: Sequence[Node], roles: Mapping[str, Role], known: Mapping[str, int]
) -> list[int]:
    if not any(roles.get(task.agent) == Role.IMPLEMENTER for task in tasks):
        return []
    # A task with an unknown agent or dependency gets the benefit of the doubt: it has its fault.
    frontier = [
        task.alias
        for task in tasks
        if roles.get(task.agent, Role.IMPLEMENTER) == Role.IMPLEMENTER
        or any(name not in known for name in task.depends_on)
    ]
    reached, below = set(frontier), dependents(tasks)
    while frontier:
        fresh = [alias for alias in below.get(frontier.pop(), ()) if alias not in reached]
        reached.update(fresh)
        frontier += fresh
    return [
        position
        for position, task in enumerate(tasks)
        if roles.get(task.agent) == Role.CHECKER and task.alias not in reached
    ]


def dependents(tasks: Sequence[Node]) -> dict[str, list[str]]:
    below: dict[str, list[str]] = {}
    for task in tasks:
        for name in task.depends_on:
            below.setdefault(name, []).append(task.alias)
    return below


class Shape:
    """Measures of a sound graph."""

    def __init__(self, tasks: Sequence[Node], waves: Mapping[str, int] | None = None) -> None:
        """`waves` are those of tasks that exist already, and that `tasks` may depend on."""
        above = {task.alias: task.depends_on for task in tasks}
        self._below = dependents(tasks)
        self.order = [name for name in TopologicalSorter(above).static_order() if name in above]
        self.wave = dict(waves or {})
        for alias in self.order:
            self.wave[alias] = max((self.wave[name] + 1 for name in above[alias]), default=0)
        self.chain: dict[str, int] = {}
        """How many tasks the longest chain from each task has, itself included."""
        for alias in reversed(self.order):
            below = self._below.get(alias, ())
            self.chain[alias] = 1 + max((self.chain[name] for name in below), default=0)

    def critical_path(self) -> list[str]:
        path, choices = [], self.order
        while choices:
            path.append(max(choices, key=self.chain.__getitem__))
            choices = self._below.get(path[-1], [])
        return path
