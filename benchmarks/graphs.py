"""The graphs that every system runs, and the check that it ran them properly."""

from collections import Counter
from random import Random
from typing import NamedTuple

Graph = dict[str, list[str]]
"""Each task, after those that it needs, with those that it needs."""


class Span(NamedTuple):
    task: str
    start: float
    end: float


def chain(length: int) -> Graph:
    return {f"t{n}": [f"t{n - 1}"] if n else [] for n in range(length)}


def fan_out(width: int) -> Graph:
    return {"root": [], **{f"t{n}": ["root"] for n in range(width)}}


def layers(depth: int, width: int) -> Graph:
    """Each task needs two of the layer before."""
    pick = Random(1)
    return {
        f"t{layer}-{n}": [f"t{layer - 1}-{k}" for k in pick.sample(range(width), 2)]
        if layer
        else []
        for layer in range(depth)
        for n in range(width)
    }


def last_end(graph: Graph, spans: list[Span]) -> float:
    """Raises unless each task ran once, and after all that it needs."""
    if Counter(span.task for span in spans) != Counter(graph.keys()):
        raise AssertionError("not every task ran exactly once")
    ends = {span.task: span.end for span in spans}
    for span in spans:
        if early := [name for name in graph[span.task] if ends[name] > span.start]:
            raise AssertionError(f"{span.task} started before {early} had ended")
    return max(ends.values())
