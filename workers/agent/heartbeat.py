"""Tells the coordinator that an attempt is alive, sends its log, and hears whether to stop."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import structlog

from wavelease.durations import format_duration
from wavelease.errors import WaveleaseError
from wavelease.git import GitError
from wavelease.report import Outcome
from wavelease.wire import Assignment, Heartbeat
from workers.agent.ending import Ending, Stop
from workers.agent.link import Link
from workers.agent.meter import Meter
from workers.agent.output import Log
from workers.agent.watch import Watch

log = structlog.get_logger()

LOG_CHUNK = 500_000
# New output is sent this often, so that logs are live.
_TICK = 0.5


@dataclass(frozen=True)
class Vitals:
    """What a heartbeat tells of."""

    output: Log
    meter: Meter
    watch: Watch
    unchanged: Callable[[list[str]], dict[str, bool]]


class Heart(threading.Thread):
    def __init__(
        self, link: Link, assignment: Assignment, vitals: Vitals, stop: Stop, cut_off_after: float
    ) -> None:
        super().__init__(daemon=True)
        self._link = link
        self._attempt_id = assignment.attempt_id
        self._interval = assignment.heartbeat_interval
        self._vitals = vitals
        self._stop_attempt = stop
        self._cut_off_after = cut_off_after
        self._releasing: list[str] = []
        self._heard = time.monotonic()
        self._done = False

    def run(self) -> None:
        output, meter = self._vitals.output, self._vitals.meter
        while True:
            # More allowance is asked for at once, so that an agent seldom has to wait for it.
            meter.running_low.wait(min(_TICK, self._interval))
            meter.running_low.clear()
            if self._done:
                return
            due = time.monotonic() - self._heard + _TICK > self._interval
            if due or output.waiting or self._releasing or meter.news():
                try:
                    while self.beat() == LOG_CHUNK:
                        pass
                except WaveleaseError as error:
                    self._missed(error)

    def end(self) -> None:
        self._done = True
        self._vitals.meter.running_low.set()
        self.join()

    def beat(self) -> int:
        """Returns how much of the log it delivered."""
        vitals = self._vitals
        offset, text = vitals.output.peek(LOG_CHUNK)
        beat = Heartbeat(
            log_offset=offset,
            log=text,
            checked=self._check_releases(),
            quiet_for=vitals.watch.quiet_for,
            usage=vitals.meter.news(),
        )
        reply = self._link.heartbeat(self._attempt_id, beat)
        vitals.output.delivered(len(text))
        if beat.usage:
            vitals.meter.heard(beat.usage, reply.allowance)
        self._heard, self._releasing = time.monotonic(), reply.releasing
        if reply.stop:
            self._stop_attempt.request(Ending(Outcome.STOPPED, reply.stop))
        return len(text)

    def _check_releases(self) -> dict[str, bool]:
        try:
            return self._vitals.unchanged(self._releasing) if self._releasing else {}
        except GitError:
            return dict.fromkeys(self._releasing, False)

    def _missed(self, error: WaveleaseError) -> None:
        log.warning("a heartbeat failed", attempt=self._attempt_id, error=str(error))
        if not error.transient:
            self._stop_attempt.request(Ending(Outcome.STOPPED, str(error)))
        elif time.monotonic() - self._heard > self._cut_off_after:
            silence = format_duration(self._cut_off_after)
            reason = f"the worker could not reach the coordinator for {silence}"
            self._stop_attempt.request(Ending(Outcome.STOPPED, reason))
