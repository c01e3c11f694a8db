"""Lets the attempts on one repository save in one push, as forges ask for few pushes a minute."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from wavelease.git.git import GitError
from workers.git.mirror import Mirror, RemoteError, abandon


@dataclass
class _Push:
    updates: dict[str, str] = field(default_factory=dict)
    leavers: list[Callable[[], bool]] = field(default_factory=list)
    ended: threading.Event = field(default_factory=threading.Event)
    error: GitError | None = None


_gathering: dict[Mirror, _Push] = {}
_lock = threading.Lock()


def push(mirror: Mirror, ref: str, commit: str, gather_for: float, over: threading.Event) -> None:
    """Returns when no push of this commit is under way, so that none overwrites a later one."""
    while not over.is_set():
        with _lock:
            shared = _gathering.setdefault(mirror, _Push())
            leads = not shared.updates
            shared.updates[ref] = commit
            shared.leavers.append(over.is_set)
        if leads:
            _send(mirror, shared, time.monotonic() + gather_for)
        shared.ended.wait()
        if shared.error is None:
            return None
        if isinstance(shared.error, RemoteError) and shared.error.refused and shared.leavers[1:]:
            abandon.set(over.is_set)
            return mirror.push({ref: commit})  # What was refused may have been another's.
        if over.is_set() or not any(has_left() for has_left in shared.leavers):
            raise shared.error
    raise RemoteError("the attempt has ended")


def _send(mirror: Mirror, shared: _Push, at: float) -> None:
    def one_has_left() -> bool:
        return any(has_left() for has_left in shared.leavers)

    while (left := at - time.monotonic()) > 0 and not one_has_left():
        time.sleep(min(left, 0.05))
    with _lock:
        del _gathering[mirror]
    shared.error = RemoteError("an attempt has ended")
    try:
        if not one_has_left():
            abandon.set(one_has_left)
            mirror.push(shared.updates)
            shared.error = None
    except GitError as error:
        shared.error = error
    finally:
        shared.ended.set()
