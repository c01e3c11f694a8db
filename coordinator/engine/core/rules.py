"""The rules of a run, as pure code: which moves are legal, and what follows an attempt."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import takewhile

from wavelease.api.report import Outcome, RunStatus, TaskStatus
from wavelease.base.text import counted
from wavelease.plan.model import RunOptions

R, T = RunStatus, TaskStatus

RUN_MOVES = {
    R.RUNNING: {R.PAUSED, R.COMPLETED, R.FAILED, R.CANCELLED},
    R.PAUSED: {R.RUNNING, R.COMPLETED, R.FAILED, R.CANCELLED},
    R.COMPLETED: {R.RUNNING},  # When a feature gives it more to do.
    R.FAILED: {R.RUNNING},
    R.CANCELLED: {R.RUNNING},
}

TASK_MOVES = {
    T.PENDING: {T.QUEUED, T.BLOCKED, T.SKIPPED, T.CANCELLED},
    T.QUEUED: {T.RUNNING, T.WAITING, T.BLOCKED, T.PENDING, T.CANCELLED},
    T.WAITING: {T.QUEUED, T.BLOCKED, T.PENDING, T.FAILED, T.CANCELLED},
    T.RUNNING: {T.LANDING, T.DONE, T.QUEUED, T.WAITING, T.BLOCKED, T.FAILED, T.CANCELLED},
    T.LANDING: {T.DONE, T.QUEUED, T.WAITING, T.BLOCKED, T.FAILED, T.CANCELLED},
    T.BLOCKED: {T.QUEUED, T.BLOCKED, T.PENDING, T.DONE, T.FAILED, T.SKIPPED, T.CANCELLED},
    T.DONE: set(),
    T.FAILED: {T.PENDING, T.QUEUED, T.BLOCKED},
    T.SKIPPED: {T.PENDING, T.QUEUED, T.BLOCKED},
    T.CANCELLED: {T.PENDING, T.QUEUED, T.BLOCKED},
}

OPEN_RUN = (R.RUNNING, R.PAUSED)
LIVE = (T.RUNNING, T.LANDING)
IDLE = (T.PENDING, T.QUEUED, T.WAITING, T.BLOCKED)
UNDONE = (T.FAILED, T.SKIPPED, T.CANCELLED)

MODEL_ATTEMPTS = 3
COMMAND_ATTEMPTS = 2  # One retry tells a flake from a fault.
MOST_LOST_IN_A_ROW = 5
MOST_CONFLICTS = 3
LONGEST_DEFERRAL = timedelta(days=1)


@dataclass(frozen=True)
class Dispatch:
    """How a run's tasks get done."""

    is_published: bool
    """Workers are sent its tasks. Otherwise a caller claims each by name, when it likes."""
    has_checkouts: bool
    """An attempt's change lands, and its spend is metered."""
    skips_dependents: bool
    """Of a task that has failed. Otherwise they wait, for an extension that may repair it."""


_DISPATCH = {
    "fleet": Dispatch(is_published=True, has_checkouts=True, skips_dependents=True),
    "host": Dispatch(is_published=False, has_checkouts=False, skips_dependents=False),
}


def dispatch_of(options: RunOptions) -> Dispatch:
    return _DISPATCH[options.dispatch]


@dataclass(frozen=True)
class Ended:
    outcome: Outcome
    at: datetime
    conflicted: bool = False


def cap_reached(history: Sequence[Ended], max_attempts: int) -> str | None:
    """Why a task with these attempts, oldest first, may not have another."""
    failures = sum(ended.outcome == Outcome.FAILED for ended in history)
    deferrals = _streak(history, Outcome.DEFERRED)
    if failures >= max_attempts:
        return f"{counted(failures, 'attempt')} failed"
    if len(_streak(history, Outcome.LOST)) >= MOST_LOST_IN_A_ROW:
        return f"{MOST_LOST_IN_A_ROW} attempts in a row lost their worker"
    if sum(ended.conflicted for ended in history) >= MOST_CONFLICTS:
        return f"{MOST_CONFLICTS} attempts ended in a merge conflict"
    if deferrals and deferrals[0].at - deferrals[-1].at >= LONGEST_DEFERRAL:
        return "it has been deferred for a day"
    return None


def retry_delay(history: Sequence[Ended]) -> timedelta:
    deferrals = len(_streak(history, Outcome.DEFERRED))
    return backoff(deferrals, longest=300) if deferrals else timedelta()


def backoff(tries: int, longest: float) -> timedelta:
    """1 s after the first try, and twice as long after each further one."""
    return timedelta(seconds=min(2 ** min(tries - 1, 20), longest))


def _streak(history: Sequence[Ended], outcome: Outcome) -> list[Ended]:
    """The latest attempts that all had this outcome, newest first."""
    return list(takewhile(lambda ended: ended.outcome == outcome, reversed(history)))
