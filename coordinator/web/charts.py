"""The geometry of the timeline and the spend curve, in percent of their width and height."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate
from typing import NamedTuple

from coordinator.views.outline import Node
from coordinator.views.timeline import Phase, Span, Timeline
from coordinator.web.folding import Group, View, Zoom, fold

_THINNEST = 0.2
_STEPS = 200


class Bar(NamedTuple):
    phase: Phase
    x: float
    width: float
    seconds: float


class Row(NamedTuple):
    """A task's, or a folded group's."""

    about: Node | Group
    bars: list[Bar]
    totals: dict[Phase, float]


@dataclass(frozen=True)
class Chart:
    view: View
    rows: list[Row]
    since: float
    until: float
    """In seconds from the run's submission, as is the one before."""
    totals: dict[Phase, float]


@dataclass(frozen=True)
class Curve:
    points: str
    in_dollars: bool
    total: float
    seconds: float


def phases(nodes: Sequence[Node], past: Timeline, zoom: Zoom) -> Chart:
    small = len(nodes) <= 150
    view = fold(nodes, zoom, waves=150 if small else 12, tall=150 if small else 12, groups=12)

    def spans_of(members: Sequence[Node]) -> list[Span]:
        return [span for node in members for span in past.spans.get(node.alias, ())]

    shown = spans_of([node for group in view.groups for node in group.nodes])
    start, end = past.start, past.end
    if shown and not view.whole:
        start, end = min(span.start for span in shown), max(span.end for span in shown)
    rows = list[Row]()
    for group in view.groups:
        for about in [group] if group.folded else group.nodes:
            spans = spans_of(about.nodes if isinstance(about, Group) else [about])
            rows.append(Row(about, list(_bars(spans, start, end)), _totals(spans)))
    since, until = ((moment - past.start).total_seconds() for moment in (start, end))
    return Chart(view, rows, since, until, _totals(shown))


def spend(past: Timeline) -> Curve | None:
    """Each attempt's cost is spread evenly over the time for which it ran."""
    if not past.costs:
        return None
    in_dollars, steps = any(cost.usd for cost in past.costs), [0.0] * (_STEPS + 1)
    for cost in past.costs:
        first, last = (
            min(int(_percent(moment, past.start, past.end) * _STEPS / 100), _STEPS - 1)
            for moment in (cost.start, cost.end)
        )
        for step in range(first, last + 1):
            steps[step + 1] += (cost.usd if in_dollars else cost.tokens) / (last + 1 - first)
    sums = list(accumulate(steps))
    points = (f"{n * 100 / _STEPS:g},{100 - 100 * s / sums[-1]:.1f}" for n, s in enumerate(sums))
    return Curve(" ".join(points), in_dollars, sums[-1], (past.end - past.start).total_seconds())


def _bars(spans: Sequence[Span], start: datetime, end: datetime) -> Iterator[Bar]:
    """Spans of one phase that touch become one bar. Running is drawn last, and so on top."""
    for phase in reversed(Phase):
        bar = None
        for span in sorted(span for span in spans if span.phase == phase):
            left, right = (_percent(moment, start, end) for moment in (span.start, span.end))
            seconds = (span.end - span.start).total_seconds()
            if bar and left <= bar.x + bar.width:
                bar = Bar(phase, bar.x, max(bar.width, right - bar.x), bar.seconds + seconds)
                continue
            if bar:
                yield bar
            bar = Bar(phase, min(left, 100 - _THINNEST), max(right - left, _THINNEST), seconds)
        if bar:
            yield bar


def _totals(spans: Sequence[Span]) -> dict[Phase, float]:
    totals = dict.fromkeys(Phase, 0.0)
    for span in spans:
        totals[span.phase] += (span.end - span.start).total_seconds()
    return {phase: seconds for phase, seconds in totals.items() if seconds}


def _percent(moment: datetime, start: datetime, end: datetime) -> float:
    return min(max(100 * (moment - start) / (end - start), 0), 100) if end > start else 0
