"""Plays a plan through with every task taking one step, to see what its leases cost."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from wavelease.base import paths
from wavelease.plan.graph import Shape, dependents
from wavelease.plan.model import Task

_FREE = (0, paths.ROOT)


@dataclass
class Rehearsal:
    steps: int = 0
    peak: int = 0
    waited: Counter[str] = field(default_factory=Counter)
    """The steps that tasks waited in all, by the wider of the two paths that met."""
    waiters: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


def rehearse(
    tasks: Sequence[Task], shape: Shape, leases: Mapping[str, list[str]], slots: int | None
) -> Rehearsal:
    """As in the fleet, a task does not overtake an earlier one that it overlaps."""
    played, below, busy = Rehearsal(), dependents(tasks), Counter[int]()
    unmet = {task.alias: len(task.depends_on) for task in tasks}
    place = {task.alias: (-shape.chain[task.alias], n) for n, task in enumerate(tasks)}
    ready = [(0, place[alias], alias) for alias in unmet if not unmet[alias]]
    free_at, free_below, ready_at = dict[str, int](), dict[str, int](), Counter[str]()
    after_full = dict[int, int]()
    heapq.heapify(ready)
    while ready:
        since, _, alias = heapq.heappop(ready)
        wanted = leases[alias]
        held = [(free_at.get(up, 0), up) for path in wanted for up in paths.lineage(path)]
        step, path = max([*held, *((free_below.get(p, 0), p) for p in wanted)], default=_FREE)
        if step > since:
            played.waited[path] += step - since
            played.waiters[path].append(alias)
        step = _with_room(max(step, since), after_full)
        busy[step] += 1
        if busy[step] == slots:
            after_full[step] = step + 1
        for own in wanted:
            free_at[own] = step + 1
            free_below |= {up: max(free_below.get(up, 0), step + 1) for up in paths.lineage(own)}
        for later in below.get(alias, ()):
            ready_at[later], unmet[later] = max(ready_at[later], step + 1), unmet[later] - 1
            if not unmet[later]:
                heapq.heappush(ready, (ready_at[later], place[later], later))
    played.steps, played.peak = max(busy) + 1, max(busy.values())
    return played


def _with_room(step: int, after_full: dict[int, int]) -> int:
    """The first from this one on. The way there is shortened for the next."""
    passed = []
    while step in after_full:
        passed.append(step)
        step = after_full[step]
    after_full |= dict.fromkeys(passed, step)
    return step
