"""Tells the coordinator that an attempt is alive, sends its log, and hears whether to stop."""

import threading
import time

import structlog

from wavelease.durations import format_duration
from wavelease.errors import WaveleaseError
from wavelease.git import GitError
from wavelease.report import Outcome
from wavelease.wire import Assignment, Heartbeat
from workers.agent.ending import Ending, Stop
from workers.agent.link import Link
from workers.agent.vitals import Vitals

log = structlog.get_logger()

LOG_CHUNK = 500_000
# New output is sent this often, so that logs are live.
_TICK = 0.5
_RECENTLY = 30.0


class Heart(threading.Thread):
    def __init__(
        self, link: Link, assignment: Assignment, vitals: Vitals, stop: Stop, cut_off_after: float
    ) -> None:
        super().__init__(daemon=True)
        self._log = log.bind(**structlog.contextvars.get_contextvars())
        self._link = link
        self._attempt_id = assignment.attempt_id
        self._interval = assignment.heartbeat_interval
        self._vitals = vitals
        self._stop_attempt = stop
        self._cut_off_after = cut_off_after
        self._releasing: list[str] = []
        self._heard = time.monotonic()
        self._missed_at: float | None = None
        self._beating = threading.Lock()
        self._told_saved: str | None = None
        self._done = False

    def run(self) -> None:
        output, meter = self._vitals.log, self._vitals.meter
        while True:
            # More allowance is asked for at once, so that an agent seldom has to wait for it.
            meter.running_low.wait(min(_TICK, self._interval))
            meter.running_low.clear()
            if self._done:
                return
            due = time.monotonic() - self._heard + _TICK > self._interval
            saved = self._vitals.saved != self._told_saved
            if due or saved or output.waiting or self._releasing or meter.has_news:
                try:
                    while self.beat():
                        pass
                except WaveleaseError as error:
                    self._missed(error)

    def end(self) -> None:
        self._done = True
        self._vitals.meter.running_low.set()
        self.join()

    def in_touch(self) -> bool:
        """Whether the coordinator answers, and has done so lately."""
        try:
            self.beat()
        except WaveleaseError:
            return False
        return self._missed_at is None or time.monotonic() - self._missed_at > _RECENTLY

    def beat(self) -> bool:
        """Returns whether more of the logs may be waiting."""
        with self._beating:
            return self._beat()

    def _beat(self) -> bool:
        vitals = self._vitals
        offset, text = vitals.log.peek(LOG_CHUNK)
        raw_offset, raw = vitals.raw.peek(LOG_CHUNK)
        usage, ask = vitals.meter.news()
        beat = Heartbeat(
            log_offset=offset,
            log=text,
            raw_offset=raw_offset,
            raw=raw,
            passes_done=vitals.passes_done,
            saved=vitals.saved,
            checked=self._check_releases(),
            quiet_for=vitals.watch.quiet_for,
            usage=usage,
            ask=ask,
        )
        reply = self._link.heartbeat(self._attempt_id, beat)
        vitals.log.delivered(len(text))
        vitals.raw.delivered(len(raw))
        self._told_saved = beat.saved
        vitals.watch.asked = vitals.watch.asked or reply.asked
        if usage:
            vitals.meter.heard(usage, ask, reply.allowance)
        self._heard, self._releasing = time.monotonic(), reply.releasing
        if reply.stop:
            self._stop_attempt.request(Ending(Outcome.STOPPED, reply.stop))
        return LOG_CHUNK in (len(text), len(raw))

    def _check_releases(self) -> dict[str, bool]:
        try:
            return self._vitals.unchanged(self._releasing) if self._releasing else {}
        except GitError:
            return dict.fromkeys(self._releasing, False)

    def _missed(self, error: WaveleaseError) -> None:
        self._log.warning("a heartbeat failed", error=str(error))
        self._missed_at = time.monotonic()
        if not error.transient:
            self._stop_attempt.request(Ending(Outcome.STOPPED, str(error)))
        elif time.monotonic() - self._heard > self._cut_off_after:
            silence = format_duration(self._cut_off_after)
            reason = f"the worker could not reach the coordinator for {silence}"
            self._stop_attempt.request(Ending(Outcome.STOPPED, reason))
