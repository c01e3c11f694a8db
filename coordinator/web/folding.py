"""Folds a run's waves, so that a picture has a bounded size however large the run is."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from coordinator.views.outline import Node
from wavelease.api.report import TaskStatus

PAGE = 120


@dataclass(frozen=True)
class Zoom:
    """The waves that are asked for. One wave alone is never folded, but shown in pages."""

    first: int
    last: int
    page: int = 0


@dataclass(frozen=True)
class Group:
    first: int
    last: int
    nodes: list[Node]
    folded: bool

    @property
    def name(self) -> str:
        return (
            f"Wave {self.first}"
            if self.first == self.last
            else f"Waves {self.first} to {self.last}"
        )

    @property
    def counts(self) -> dict[TaskStatus, int]:
        found = Counter(node.status for node in self.nodes)
        return {status: found[status] for status in TaskStatus if found[status]}


@dataclass(frozen=True)
class View:
    groups: list[Group]
    whole: bool
    """No wave is left out."""
    page: int = 0
    pages: int = 1


def fold(nodes: Sequence[Node], zoom: Zoom, *, waves: int, tall: int, groups: int) -> View:
    """More than `waves` waves are gathered into `groups`. One of over `tall` tasks is folded."""
    by_wave = defaultdict[int, list[Node]](list)
    for node in nodes:
        by_wave[node.wave].append(node)
    numbers = sorted(n for n in by_wave if zoom.first <= n <= zoom.last) or sorted(by_wave)
    whole = len(numbers) == len(by_wave)
    if len(numbers) == 1:
        (number,) = numbers
        pages = math.ceil(len(by_wave[number]) / PAGE)
        page = min(zoom.page, pages - 1)
        shown = by_wave[number][page * PAGE :][:PAGE]
        return View([Group(number, number, shown, folded=False)], whole, page, pages)
    size = math.ceil(len(numbers) / groups) if len(numbers) > waves else 1
    found = []
    for run in (numbers[start : start + size] for start in range(0, len(numbers), size)):
        members = [node for number in run for node in by_wave[number]]
        found.append(Group(run[0], run[-1], members, folded=size > 1 or len(members) > tall))
    return View(found, whole)
