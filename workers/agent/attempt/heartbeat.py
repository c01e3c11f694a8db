"""Tells the coordinator that an attempt is alive, sends its log, and hears whether to stop."""

import threading
import time

import structlog

from wavelease.api.report import Outcome
from wavelease.api.wire import Assignment, Heartbeat
from wavelease.base.durations import format_duration
from wavelease.errors import WaveleaseError
from wavelease.git.git import GitError
from workers.agent.attempt.state import AttemptState
from workers.agent.ending import Ending, Stop
from workers.agent.link.link import Link

log = structlog.get_logger()

LOG_CHUNK = 500_000
# New output is sent this often, so that logs are live.
_TICK = 0.5
_RECENTLY = 30.0
_TO_HEAR_OF_A_MESSAGE = 3.0


class Heart(threading.Thread):
    def __init__(
        self,
        link: Link,
        assignment: Assignment,
        state: AttemptState,
        stop: Stop,
        cut_off_after: float,
    ) -> None:
        super().__init__(daemon=True)
        self._log = log.bind(**structlog.contextvars.get_contextvars())
        self._link = link
        self._attempt_id = assignment.attempt_id
        self._interval = min(assignment.heartbeat_interval, _TO_HEAR_OF_A_MESSAGE)
        self._state = state
        self._stop_attempt = stop
        self._cut_off_after = cut_off_after
        self._releasing: list[str] = []
        self._heard = time.monotonic()
        self._missed_at: float | None = None
        self._beating = threading.Lock()
        self._told_saved: str | None = None
        self._done = False

    def run(self) -> None:
        output, meter = self._state.log, self._state.meter
        tick = min(
            _TICK, self._interval
        )  # The same moments for all slots, which then share a call.
        while True:
            # More allowance is asked for at once, so that an agent seldom has to wait for it.
            meter.running_low.wait(tick - time.monotonic() % tick)
            meter.running_low.clear()
            if self._done:
                return
            due = time.monotonic() - self._heard + _TICK > self._interval
            saved = self._state.saved != self._told_saved
            if due or saved or output.waiting or self._releasing or meter.has_news:
                try:
                    while self.beat():
                        pass
                except WaveleaseError as error:
                    self._missed(error)

    def end(self) -> None:
        self._done = True
        self._state.meter.running_low.set()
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
        state = self._state
        offset, text = state.log.peek(LOG_CHUNK)
        raw_offset, raw = state.raw.peek(LOG_CHUNK)
        usage, ask = state.meter.news()
        beat = Heartbeat(
            log_offset=offset,
            log=text,
            raw_offset=raw_offset,
            raw=raw,
            passes_done=state.passes_done,
            saved=state.saved,
            checked=self._check_releases(),
            quiet_for=state.watch.quiet_for,
            awaits_its_remote=time.monotonic() - state.remote_silent_at < self._interval,
            usage=usage,
            ask=ask,
        )
        reply = self._link.heartbeat(self._attempt_id, beat)
        state.log.delivered(len(text))
        state.raw.delivered(len(raw))
        self._told_saved = beat.saved
        state.watch.asked = state.watch.asked or reply.asked
        if usage:
            state.meter.heard(usage, ask, reply.allowance)
        self._heard, self._releasing = time.monotonic(), reply.releasing
        if reply.stop:
            self._stop_attempt.request(Ending(Outcome.STOPPED, reply.stop))
        elif reply.told > state.inbox.told:
            state.inbox = self._link.messages(self._attempt_id, [])
        return LOG_CHUNK in (len(text), len(raw))

    def _check_releases(self) -> dict[str, bool]:
        try:
            return self._state.unchanged(self._releasing) if self._releasing else {}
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
