"""Lays a run's graph out from left to right, a column to a wave."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from coordinator.views.outline import Node
from coordinator.web.folding import Group, View, Zoom, fold
from wavelease.api.report import TaskStatus

WIDTH, HEIGHT = 164, 46
_GAP, _SPACE, _MARGIN, _TOP = 40, 12, 4, 26
_LINE = 18
_GRID = 6
# Under a folded wave, the few tasks that someone would open it for.
_NOTABLE = (TaskStatus.FAILED, TaskStatus.BLOCKED, TaskStatus.RUNNING, TaskStatus.LANDING)
_MOST_NOTABLE = 5


@dataclass(frozen=True)
class Box:
    node: Node
    x: int
    y: int


@dataclass(eq=False)
class _Slot:
    """A place in a column: for a task, a folded group, or an edge that passes through."""

    column: int
    height: int
    holds: Node | Group | None = None
    sources: dict["_Slot", None] = field(default_factory=dict)
    y: int = 0

    @property
    def middle(self) -> int:
        return self.y + (HEIGHT // 2 if self.holds else 0)


@dataclass(frozen=True)
class Picture:
    view: View
    columns: list[tuple[int, Group]] = field(default_factory=list)
    """Each with its x."""
    boxes: list[Box] = field(default_factory=list)
    folds: list[tuple[Group, int, int, int]] = field(default_factory=list)
    """Each with its x, y and height."""
    edges: list[tuple[str, bool]] = field(default_factory=list)
    """A path, and whether it leads into a fix cycle."""
    lanes: list[int] = field(default_factory=lambda: [0])
    """The levels at which edges cross columns."""
    box = (WIDTH, HEIGHT)

    @property
    def size(self) -> tuple[int, int]:
        corners = [(box.x, box.y + HEIGHT) for box in self.boxes]
        corners += [(x, y + height) for _, x, y, height in self.folds]
        right, bottom = (max(values) for values in zip(*corners, strict=True))
        return right + WIDTH + _MARGIN, max(bottom, *self.lanes) + _MARGIN


def draw(nodes: Sequence[Node], zoom: Zoom) -> Picture:
    picture = Picture(fold(nodes, zoom, waves=24, tall=16, groups=6))
    groups = picture.view.groups
    picture.columns.extend((_left(number), group) for number, group in enumerate(groups))
    if len(groups) == 1:
        for number, node in enumerate(groups[0].nodes):
            row, column = divmod(number, _GRID)
            picture.boxes.append(Box(node, _left(column), _TOP + row * (HEIGHT + _SPACE)))
        return picture
    for slots in _connected(groups):
        for slot in _stacked(slots):
            _add(picture, slot)
    return picture


def _connected(groups: Sequence[Group]) -> list[list[_Slot]]:
    """An edge gets a slot in each column that it crosses, so that it runs behind no task."""
    columns, slots = list[list[_Slot]](), dict[Node, _Slot]()
    for number, group in enumerate(groups):
        if group.folded:
            columns.append([_Slot(number, HEIGHT + _LINE * len(group.counts), group)])
            slots |= dict.fromkeys(group.nodes, columns[-1][0])
        else:
            columns.append([_Slot(number, HEIGHT, node) for node in group.nodes])
            slots |= zip(group.nodes, columns[-1], strict=True)
    passing = defaultdict[_Slot, list[_Slot]](list)
    pairs = ((slots[n], slot) for node, slot in slots.items() for n in node.needs if n in slots)
    for source, target in dict.fromkeys(pairs):
        if (between := target.column - source.column - 1) < 0:
            continue
        line = passing[source] = passing[source] or [source]
        while len(line) <= between:
            line.append(_Slot(line[-1].column + 1, 0, sources={line[-1]: None}))
            columns[line[-1].column].append(line[-1])
        target.sources[line[between]] = None
    return columns


def _stacked(column: list[_Slot]) -> list[_Slot]:
    """Each as near to the level of its sources as those above it allow."""

    def level(slot: _Slot) -> float:
        return fmean(source.middle for source in slot.sources) if slot.sources else 0

    free = _TOP
    for slot in sorted(column, key=lambda slot: (not isinstance(slot.holds, Group), level(slot))):
        wanted = round(level(slot)) - (HEIGHT // 2 if slot.holds else 0)
        slot.y = free if isinstance(slot.holds, Group) else max(wanted, free)
        free = slot.y + slot.height + _SPACE + len(_notable(slot)) * (HEIGHT + _SPACE)
    return column


def _add(picture: Picture, slot: _Slot) -> None:
    x, holds = _left(slot.column), slot.holds
    if isinstance(holds, Node):
        picture.boxes.append(Box(holds, x, slot.y))
    elif holds:
        picture.folds.append((holds, x, slot.y, slot.height))
        for number, node in enumerate(_notable(slot)):
            y = slot.y + slot.height + _SPACE + number * (HEIGHT + _SPACE)
            picture.boxes.append(Box(node, x, y))
    else:
        picture.lanes.append(slot.y)
    for source in slot.sources:
        bend, end = x - _GAP // 2, slot.middle
        path = f"M{x - _GAP} {source.middle}C{bend} {source.middle} {bend} {end} {x} {end}"
        fixing = isinstance(holds, Node) and holds.cycle > 0
        picture.edges.append((path if holds else f"{path}h{WIDTH}", fixing))


def _notable(slot: _Slot) -> list[Node]:
    nodes = slot.holds.nodes if isinstance(slot.holds, Group) else []
    found = [node for status in _NOTABLE for node in nodes if node.status == status]
    return found[:_MOST_NOTABLE]


def _left(column: int) -> int:
    return _MARGIN + column * (WIDTH + _GAP)
