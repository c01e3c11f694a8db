"""Tells the coordinator that an attempt is alive, sends its log, and hears whether to stop."""

import threading
import time
from collections.abc import Callable

import structlog

from wavelease.durations import format_duration
from wavelease.errors import WaveleaseError
from wavelease.git import GitError
from wavelease.report import Outcome
from wavelease.wire import Assignment, Heartbeat
from workers.agent.ending import Ending, Stop
from workers.agent.link import Link
from workers.agent.output import Log

log = structlog.get_logger()

LOG_CHUNK = 500_000
# New output is sent this often, so that logs are live.
_TICK = 0.5


class Heart(threading.Thread):
    def __init__(
        self,
        link: Link,
        assignment: Assignment,
        output: Log,
        stop: Stop,
        cut_off_after: float,
        unchanged: Callable[[list[str]], dict[str, bool]],
    ) -> None:
        super().__init__(daemon=True)
        self._link = link
        self._attempt_id = assignment.attempt_id
        self._interval = assignment.heartbeat_interval
        self._output = output
        self._stop_attempt = stop
        self._cut_off_after = cut_off_after
        self._unchanged = unchanged
        self._releasing: list[str] = []
        self._heard = time.monotonic()
        self._done = threading.Event()

    def run(self) -> None:
        while not self._done.wait(min(_TICK, self._interval)):
            due = time.monotonic() - self._heard + _TICK > self._interval
            if due or self._output.waiting or self._releasing:
                try:
                    while self.beat() == LOG_CHUNK:
                        pass
                except WaveleaseError as error:
                    self._missed(error)

    def end(self) -> None:
        self._done.set()
        self.join()

    def beat(self) -> int:
        """Returns how much of the log it delivered."""
        offset, text = self._output.peek(LOG_CHUNK)
        beat = Heartbeat(log_offset=offset, log=text, checked=self._check_releases())
        reply = self._link.heartbeat(self._attempt_id, beat)
        self._output.delivered(len(text))
        self._heard, self._releasing = time.monotonic(), reply.releasing
        if reply.stop:
            self._stop_attempt.request(Ending(Outcome.STOPPED, reply.stop))
        return len(text)

    def _check_releases(self) -> dict[str, bool]:
        try:
            return self._unchanged(self._releasing) if self._releasing else {}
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
