"""The states of runs and tasks, and the moves between them."""

from dataclasses import dataclass
from datetime import timedelta

from wavelease.api.report import RunStatus, TaskStatus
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
    T.CANCELLED: {T.PENDING, T.QUEUED, T.BLOCKED, T.DONE},  # Done, if its landing came late.
}

OPEN_RUN = (R.RUNNING, R.PAUSED)
LIVE = (T.RUNNING, T.LANDING)
IDLE = (T.PENDING, T.QUEUED, T.WAITING, T.BLOCKED)
UNDONE = (T.FAILED, T.SKIPPED, T.CANCELLED)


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


def backoff(tries: int, longest: float) -> timedelta:
    """1 s after the first try, and twice as long after each further one."""
    return timedelta(seconds=min(2 ** min(tries - 1, 20), longest))
