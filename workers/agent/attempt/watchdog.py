"""Watches a running command, and says when it has to be held or ended."""

import time

from wavelease.api.report import Outcome
from wavelease.api.wire import Assignment
from wavelease.base.durations import format_duration
from workers.agent.attempt.report_file import ReportFile
from workers.agent.ending import Ending, Stop
from workers.agent.metering.meter import Meter

# How long an agent stays frozen for more allowance. Stopping it at once would waste what it has
# done whenever the coordinator is only slow; waiting for ever would hold a slot.
_ALLOWANCE_WAIT = 5.0
# An agent that has reported its last step or a question, and is about to exit, is left to.
_LAST_STEP_GRACE = 0.03
_QUESTION_GRACE = 5.0
# A model has to be called once more to end its turn.
_MODEL_QUESTION_GRACE = 60.0


class Watchdog:
    def __init__(
        self, assignment: Assignment, stop: Stop, meter: Meter, report: ReportFile
    ) -> None:
        self.asked = False
        """The coordinator has a question from this attempt."""
        self._assignment = assignment
        self._stop = stop
        self._meter = meter
        self._report = report
        self._time_left = assignment.timeout
        self._active = self._looked = time.monotonic()
        self._running = False
        self._reports_before = meter.own_reports
        self._used_up_at: float | None = None
        self._asked_at: float | None = None
        self.budgeted = bool(assignment.allowance.micro_usd or assignment.allowance.tokens)
        self.interval = 0.02 if self.budgeted else 0.1

    @property
    def quiet_for(self) -> float:
        return time.monotonic() - self._active if self._running else 0

    def began(self) -> None:
        self._active = self._looked = time.monotonic()
        self._running, self._used_up_at = True, None
        self._reports_before = self._meter.own_reports

    def ended(self) -> None:
        self._running = False
        self._report.read(to_the_end=True)

    def saw_output(self) -> None:
        self._active = time.monotonic()

    def look(self) -> bool:
        """Asks for a stop where one is due. Returns whether the command must be held still."""
        now, task = time.monotonic(), self._assignment
        self._time_left -= now - self._looked
        self._looked = now
        if self._report.read():
            self._active = now
        if self._report.question or self.asked:
            self._asked_at = self._asked_at or now
            if now - self._asked_at > (_QUESTION_GRACE if task.command else _MODEL_QUESTION_GRACE):
                self._stop.request(Ending(Outcome.ASKED, "it did not exit after asking"))
        if self._time_left < 0:
            self._fail(f"timed out after {format_duration(task.timeout)}")
        if now - self._active > task.stall_limit:
            self._fail(f"stalled: it printed nothing for {format_duration(task.stall_limit)}")
        return self._out_of_allowance(now)

    def await_allowance(self) -> None:
        """Before a model is prompted, or its first call would come on top of an overshoot."""
        since = time.monotonic()
        while self._meter.used_up:
            self._give_up_if_due(time.monotonic() - since)
            self._stop.check()
            time.sleep(self.interval)

    def _out_of_allowance(self, now: float) -> bool:
        # A command that has spent nothing, such as a `verify`, may run on an empty allowance.
        if self._meter.own_reports == self._reports_before or not self._meter.used_up:
            self._used_up_at = None
            return False
        self._used_up_at = self._used_up_at or now
        waited = now - self._used_up_at
        if waited < _LAST_STEP_GRACE:
            return False
        self._give_up_if_due(waited)
        return True

    def _give_up_if_due(self, waited: float) -> None:
        if self._meter.hopeless:
            self._stop.request(Ending(Outcome.STOPPED, "the budget is spent"))
        elif waited > _ALLOWANCE_WAIT:
            self._stop.request(
                Ending(Outcome.STOPPED, "its allowance is used up, and no more came")
            )

    def _fail(self, why: str) -> None:
        self._stop.request(Ending(Outcome.FAILED, why))
