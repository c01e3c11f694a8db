"""What follows from the rules, beyond the rows that they change."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from coordinator.engine.rules.states import OPEN_RUN, RUN_MOVES, TASK_MOVES, UNDONE
from coordinator.store.values import JobKind, Wait
from wavelease.api.report import RunStatus, TaskStatus
from wavelease.settings import Settings

if TYPE_CHECKING:
    from coordinator.store.tables import Attempt, Initiative, Run, Task

# A claim moves a task from one of these to the other, which leaves its queue no more room.
_IN_A_QUEUE = (TaskStatus.QUEUED, TaskStatus.RUNNING)


class Event(NamedTuple):
    about: Run | Initiative | None
    kind: str
    message: str
    task: Task | str | None
    wait: Wait | None
    actor: str


@dataclass
class Drawn:
    """How this change has moved the totals that all of a tenant's scopes share."""

    spent_usd: int = 0
    held_usd: int = 0
    attempts: int = 0
    by_ceiling: Counter[str] = field(default_factory=Counter)


class Effects(ABC):
    """The abstract methods are orders. They return nothing, so no rule can ask through them."""

    def __init__(self, settings: Settings, now: datetime, actor: str) -> None:
        self.settings = settings
        self.now = now
        self.actor = actor
        self.events: list[Event] = []
        self.queues: set[str] = set()
        """Queues that may have room, or tasks, to publish."""
        self.failures: list[tuple[str, str]] = []
        """Messages that Flower must show as failed, and why."""
        self.moved_runs: dict[Run, str] = {}
        """Runs that may have ended, each with the actor that last ended a task of it."""
        self.stopped: list[Attempt] = []
        """Attempts that no longer take up room."""
        self.seen_whole: set[str] = set()
        """Keys of runs whose branch has just been seen to hold all that they have landed."""
        self.cool_downs: dict[str, datetime] = {}
        self.drawn = Drawn()
        self._asked: set[tuple[JobKind, str]] = set()

    @abstractmethod
    def add_job(self, kind: JobKind, subject: str, run: Run | None, about: str = "") -> None: ...

    @abstractmethod
    def release(self, task: Task) -> None:
        """Give up the lease that it holds, or waits for."""

    @abstractmethod
    def step_aside(self, task: Task) -> None:
        """Leave the line for a lease, so as to hold up nobody."""

    @abstractmethod
    def step_all_aside(self, run: Run) -> None: ...

    def move(self, task: Task, status: TaskStatus, message: str, wait: Wait | None = None) -> None:
        if status not in TASK_MOVES[task.status]:
            raise AssertionError(f"task {task.id} cannot go from {task.status} to {status}")
        if (task.status in _IN_A_QUEUE) != (status in _IN_A_QUEUE) or status == TaskStatus.QUEUED:
            self.queues.add(task.queue)
        if status == TaskStatus.DONE or status in UNDONE:
            self.moved_runs[task.run] = self.actor
        task.status, task.wait, task.note, task.not_before = status, wait, None, None
        task.published = False
        if status != TaskStatus.QUEUED and wait != Wait.ROOM:
            task.bottleneck = task.waiting_since = None
        self.record(task.run, f"task.{status}", message, task, wait)

    def move_run(self, run: Run, status: RunStatus, message: str) -> None:
        if status not in RUN_MOVES[run.status]:
            raise AssertionError(f"run {run.key} cannot go from {run.status} to {status}")
        run.status, run.pause_reason, run.cancelling = status, None, False
        run.held_as = run.held_as if status == RunStatus.PAUSED else None
        run.deferred = run.ended_at = None
        if status not in OPEN_RUN:
            run.ended_at, run.awaits_reservation, run.out_of_budget = self.now, False, False
        self.record(run, f"run.{status}", message)

    def record(
        self,
        about: Run | Initiative | None,
        kind: str,
        message: str,
        task: Task | str | None = None,
        wait: Wait | None = None,
    ) -> None:
        """Directors read events, so `message` must hold nothing of an agent's work."""
        self.events.append(Event(about, kind, message, task, wait, self.actor))

    def review(self, run: Run) -> None:
        """Have the policy worker look at this run."""
        self._once(JobKind.REVIEW, run)

    def check_branch(self, run: Run) -> None:
        """Have the policy worker see whether the run's branch holds all that it has landed."""
        self._once(JobKind.CHECK_BRANCH, run)

    def _once(self, kind: JobKind, run: Run) -> None:
        if (kind, run.key) not in self._asked:
            self._asked.add((kind, run.key))
            self.add_job(kind, run.key, run)
