"""Which weights of task this machine has room for, by its free memory and its load."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from wavelease.plan.model import Weight
from wavelease.settings import Settings

_MB = 2**20
_CGROUP = Path("/sys/fs/cgroup")
_MEMORY_MB = {Weight.LIGHT: 128, Weight.MEDIUM: 512, Weight.HEAVY: 2_048}
_LOAD = {Weight.LIGHT: 16.0, Weight.MEDIUM: 8.0, Weight.HEAVY: 2.0}
# A heavy task that has just started has yet to take its memory.
_GROWS_FOR = 30.0
_FRESH_FOR = 0.5


class Reading(NamedTuple):
    total_mb: int
    free_mb: int
    load: float
    """Of the last minute, for each core."""


def measure() -> Reading:
    """In a container, its own limit counts."""
    memory = psutil.virtual_memory()
    total, free = memory.total, memory.available
    with suppress(OSError, ValueError, KeyError):
        limit, used = (int((_CGROUP / f"memory.{name}").read_text()) for name in ("max", "current"))
        stat = dict(map(str.split, (_CGROUP / "memory.stat").read_text().splitlines()))
        total, free = min(total, limit), min(free, limit - used + int(stat["inactive_file"]))
    return Reading(total // _MB, free // _MB, os.getloadavg()[0] / (os.cpu_count() or 1))


class Offer(NamedTuple):
    lacks: dict[Weight, str]
    taken: list[Weight]
    """The claim puts here the weight of what it gets."""


class Room:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._growing: dict[object, float] = {}
        """Until when each heavy task, or each claim that may bring one, counts."""
        self._read_at, self._reading = -_FRESH_FOR, Reading(0, 0, 0)

    @contextmanager
    def claiming(self, is_idle: bool) -> Iterator[Offer]:
        with self._lock:
            offer, claim = (
                Offer(self._lacks(is_idle) if self._settings.adaptive else {}, []),
                object(),
            )
            if Weight.HEAVY not in offer.lacks:
                self._growing[claim] = time.monotonic() + _GROWS_FOR
        try:
            yield offer
        finally:
            with self._lock:
                if Weight.HEAVY not in offer.taken:
                    self._growing.pop(claim, None)

    def _lacks(self, is_idle: bool) -> dict[Weight, str]:
        """No load keeps an idle worker from a task, and no task needs over half of the memory."""
        now, lacks = time.monotonic(), {}
        if now - self._read_at >= _FRESH_FOR:
            self._read_at, self._reading = now, measure()
        self._growing = {
            key: end for key, end in self._growing.items() if end > now and not is_idle
        }
        total, free, load = self._reading
        for weight in Weight:
            own = self._settings.weights.get(weight.value)
            wanted = min(_MEMORY_MB[weight], total // 2)
            wanted = own.memory_mb if own and own.memory_mb is not None else wanted
            left = max(free - wanted * len(self._growing) * (weight == Weight.HEAVY), 0)
            if left < wanted:
                lacks[weight] = f"{left:,} MB of memory to spare, and needs {wanted:,}"
            elif not is_idle and load > (most := (own and own.load) or _LOAD[weight]):
                lacks[weight] = f"a load of {load:.1f} for each core, and needs at most {most:g}"
        return lacks
