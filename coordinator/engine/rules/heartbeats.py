"""What a heartbeat changes, and what its worker is told."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple

from coordinator.engine.rules import halts
from wavelease.api.report import Outcome
from wavelease.api.wire import MAX_LOG, Heartbeat, HeartbeatReply
from wavelease.settings import Settings

if TYPE_CHECKING:
    from coordinator.store.tables import Attempt

# A worker cuts the log itself and says so. This leaves room for that, and bounds one that does not.
_LONGEST_LOG = MAX_LOG + 1_000


class Output(NamedTuple):
    tenant: str
    attempt_id: str
    raw: bool
    end: int
    text: str


def hear(
    settings: Settings, now: datetime, attempt: Attempt, news: Heartbeat, cancelling: bool
) -> HeartbeatReply:
    if news.saved and (attempt.deadline or attempt.outcome == Outcome.LOST):
        attempt.commit = news.saved
    if attempt.deadline is None:
        return HeartbeatReply(stop="the coordinator has given this attempt up")
    attempt.deadline = max(attempt.deadline, now + timedelta(seconds=settings.lost_after))
    attempt.quiet_since = now - timedelta(seconds=news.quiet_for)
    attempt.held_up_since = (attempt.held_up_since or now) if news.awaits_its_remote else None
    attempt.stalled = attempt.stalled and news.quiet_for >= settings.stall_after
    attempt.passes_done = max(attempt.passes_done, news.passes_done)
    return HeartbeatReply(
        stop="the run was cancelled" if cancelling else halts.in_words(attempt),
        told=attempt.told,
        asked=attempt.asked,
        releasing=[path for path in attempt.releasing if path not in news.checked],
    )


def new_output(attempt: Attempt, news: Heartbeat) -> Iterator[Output]:
    """A worker that missed our reply sends the same text again, so only what is new is kept."""
    if text := _unheard(attempt.log_size, news.log_offset, news.log):
        attempt.log_size += len(text)
        yield Output(attempt.tenant, attempt.id, False, attempt.log_size, text)
    if text := _unheard(attempt.raw_size, news.raw_offset, news.raw):
        attempt.raw_size += len(text)
        yield Output(attempt.tenant, attempt.id, True, attempt.raw_size, text)


def confirm_release(attempt: Attempt, checked: dict[str, bool]) -> list[str]:
    """Returns the paths to give up. One that the agent has changed is held until it lands."""
    unchanged = [path for path in attempt.releasing if checked.get(path)]
    attempt.releasing = [path for path in attempt.releasing if path not in checked]
    return unchanged if attempt.deadline else []


def _unheard(size: int, offset: int, text: str) -> str:
    return text[max(size - offset, 0) :][: _LONGEST_LOG - size]
