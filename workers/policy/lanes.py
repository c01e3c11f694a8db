"""Runs jobs that wait for the network. No one remote, receiver or tenant gets all threads."""

import re
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from coordinator.engine.core.jobs import Taken

_MOST_TOGETHER = 32


@dataclass(eq=False)
class Turn:
    job: Taken
    message_id: str
    host: str
    """The remote or the receiver that it calls."""
    line: Hashable
    """Of the jobs on one host that share this, one runs at a time, with those of its run."""
    began: float = field(default_factory=time.monotonic)

    @property
    def place(self) -> tuple[str, str]:
        return self.job.tenant, self.host

    @property
    def server(self) -> tuple[str, str]:
        """Its outage takes all of its repositories with it."""
        found = re.match(r"(?:\w+://)?(?:[^/@]*@)?([^/:]+)[:/]", self.host)
        return self.job.tenant, found[1] if found else self.host


class Lanes:
    """A job that cannot have a thread waits here, and not on a lock."""

    def __init__(self, work: Callable[[list[Turn]], None], threads: int, each_host: int) -> None:
        self._work = work
        self._threads, self._each_host = threads, each_host
        self._changed = threading.Condition()
        self._waiting = defaultdict[tuple[str, str], list[Turn]](list)
        self._running: list[list[Turn]] = []

    def add(self, turn: Turn) -> None:
        with self._changed:
            self._waiting[turn.place].append(turn)
            self._start_what_can()

    def held(self) -> list[Turn]:
        with self._changed:
            return [turn for some in (*self._running, *self._waiting.values()) for turn in some]

    def slow(self, seconds: float) -> list[Turn]:
        """Those that have run for this long, and those that wait behind them."""
        with self._changed:
            long_ago = time.monotonic() - seconds
            slow = [turn for some in self._running for turn in some if turn.began < long_ago]
            moving = {some[0].place for some in self._running} - {turn.place for turn in slow}
            behind = (some for place, some in self._waiting.items() if slow and place not in moving)
            return slow + [turn for some in behind for turn in some if turn.began < long_ago]

    def close(self, patience: float) -> list[Turn]:
        """Starts no more. Returns those that have not ended in time."""
        with self._changed:
            self._threads = 0
            self._changed.wait_for(lambda: not self._running, patience)
            return self.held()

    def _start_what_can(self) -> None:
        for place in list(self._waiting):
            while together := self._next_at(place):
                self._running.append(together)
                threading.Thread(target=self._run, args=(together,), daemon=True).start()

    def _next_at(self, place: tuple[str, str]) -> list[Turn]:
        tenants = Counter(some[0].job.tenant for some in self._running)
        busy = [some[0].line for some in self._running if some[0].place == place]
        is_full = tenants.total() >= self._threads or tenants[place[0]] >= self._threads // 2
        if is_full or len(busy) >= self._each_host or not (waiting := self._waiting.get(place)):
            return []
        if sum(some[0].server == waiting[0].server for some in self._running) >= self._threads // 3:
            return []
        if (first := next((turn for turn in waiting if turn.line not in busy), None)) is None:
            return []
        same = (t for t in waiting if (t.line, t.job.run_key) == (first.line, first.job.run_key))
        together = list(same)[:_MOST_TOGETHER]
        # Behind the other hosts, which is fair.
        if rest := [turn for turn in self._waiting.pop(place) if turn not in together]:
            self._waiting[place] = rest
        for turn in together:
            turn.began = time.monotonic()
        return together

    def _run(self, together: list[Turn]) -> None:
        try:
            self._work(together)
        finally:
            with self._changed:
                self._running.remove(together)
                self._start_what_can()
                self._changed.notify_all()
