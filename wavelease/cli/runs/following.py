"""Waits for runs while showing their progress, and says how they ended."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from datetime import UTC, datetime

from rich.console import Group, RenderableType
from rich.live import Live
from rich.text import Text

from wavelease.api.decisions import UNANSWERED, Decision
from wavelease.api.report import Event, Report, RunStatus, RunSummary, TaskReport, TaskStatus
from wavelease.api.wording import current_pass, has_spend, spending, tally
from wavelease.base.durations import format_duration, parse_duration
from wavelease.base.text import listed, printable
from wavelease.cli import background
from wavelease.cli.runs import deciding, estimates, views
from wavelease.cli.runs.submitting import send
from wavelease.cli.session import Session
from wavelease.cli.terminal import STYLES, command, console, remark, show_json, table, warn, when
from wavelease.client import interruptions
from wavelease.client.pages import every
from wavelease.client.waiting import Waiting
from wavelease.errors import WaitTimeout, invalid
from wavelease.plan.loader import Plan

NEEDS_A_PERSON = 3
TIMED_OUT = 124
INTERRUPTED = 130

_ROWS = 12
# The table shows these, or they say nothing that the next event does not.
_UNSAID = ("task.queued", "task.landing", "task.pending")
_STOPS = ("run.completed", "run.failed", "run.cancelled", "run.paused")
_LONG_SILENCE = 8.0


def seconds(timeout: str | None, flag: str = "--timeout") -> float | None:
    try:
        return None if timeout is None else parse_duration(timeout)
    except ValueError as error:
        raise invalid(f"{flag}: {error}") from None


def patience(timeout: str | None, detach: bool) -> float | None:
    if timeout and detach:
        raise invalid("With -d nothing waits, so leave --timeout out.")
    return seconds(timeout)


def see_through(
    plan: Plan,
    warnings: list[str],
    idempotency_key: str | None,
    slots: int | None,
    timeout: float | None,
    detach: bool,
    as_json: bool,
) -> int:
    """Submits it, and returns the exit status."""
    with Session() as session:
        if plan.dispatch == "fleet":
            session.require(plan.secrets)
            session.prepare_to_work(slots)
        run_id = send(session, plan, warnings, idempotency_key)
        if estimate := estimates.of(session, plan):
            remark(estimates.in_words(estimate))
        if not detach:
            return follow(session, [run_id], slots, timeout, as_json)
        leave_running(session, run_id, slots, as_json)
        return 0


def leave_running(session: Session, run_id: str, slots: int | None, as_json: bool) -> None:
    background.go_on(session, run_id, slots)
    give_up = time.monotonic() + _LONG_SILENCE
    while session.stack and session.awaits_a_worker() and time.monotonic() < give_up:
        time.sleep(0.05)
    for words in _unserved(session, run_id).values():
        warn(words)
    show_json(session.summary(run_id)) if as_json else print(run_id, flush=True)
    remark(f"It goes on in the background. To watch: {command('wavelease', 'wait', run_id)}")


def follow(
    session: Session,
    run_ids: Sequence[str],
    slots: int | None,
    timeout: float | None,
    as_json: bool,
    after: Mapping[str, str | None] | None = None,
    quiet: bool = False,
) -> int:
    """Returns the exit status. `after` has, by run, the last event that is not to be shown.

    `quiet` leaves standard output to the caller.
    """
    ids, ask = list(dict.fromkeys(run_ids)), deciding.ask if deciding.at_a_terminal() else None
    try:
        reports = watch(session, ids, slots, timeout, ask, after=after)
    except (KeyboardInterrupt, WaitTimeout) as reason:
        timed_out = isinstance(reason, WaitTimeout)
        if timed_out and as_json:
            _show_reports([session.status(run_id) for run_id in ids])
        _leave(session, ids, str(reason) if timed_out else "Interrupted.")
        return TIMED_OUT if timed_out else INTERRUPTED
    if as_json:
        _show_reports(reports)
    for report in reports:
        views.conclude(report, remark if as_json or quiet else None)
    statuses = {report.status for report in reports}
    if statuses & {RunStatus.FAILED, RunStatus.CANCELLED}:
        return 1
    return 0 if statuses == {RunStatus.COMPLETED} else NEEDS_A_PERSON


def last_old_event(session: Session, run_id: str) -> str | None:
    """Those up to a run's latest stop were shown then. A settled run's report says it all."""
    is_settled = session.summary(run_id).settled
    events = every(session.events, run_id, limit=1000)
    last = max((one.event_id for one in events if is_settled or one.kind in _STOPS), default=None)
    return None if last is None else str(last)


def watch(
    session: Session,
    ids: list[str],
    slots: int | None,
    timeout: float | None,
    decide: Callable[[Session, Decision], bool] | None = None,
    now_or_never: bool = False,
    after: Mapping[str, str | None] | None = None,
) -> list[Report]:
    """When nothing can move, `decide` is given each decision, and says whether it answered.

    A run that is wanted `now_or_never` is cancelled if the local stack lacks its harness.
    """
    gives_up = now_or_never and session.stack is not None
    runs = [_Progress(session, session.take_up(one), len(ids) > 1, gives_up) for one in ids]
    for run in runs:
        run.after = (after or {}).get(run.summary.run_id)
    if not all(run.summary.settled for run in runs):
        _mention_other_runs(session, ids)
    waiting = Waiting(listed(ids), timeout, slowest=0.25)
    while True:
        reports = _until_settled(session, runs, slots, waiting)
        needed = [
            d for r in reports if not r.ended_at for d in r.decisions if d.status in UNANSWERED
        ]
        if not (decide and any(decide(session, decision) for decision in needed)):
            return reports


def _until_settled(
    session: Session, runs: list["_Progress"], slots: int | None, waiting: Waiting
) -> list[Report]:
    screen = console(stderr=True)
    live = Live(console=screen, auto_refresh=False, transient=True) if screen.is_terminal else None
    with live or nullcontext():
        while True:
            with waiting.asking():
                for run in runs:
                    run.update()
                if all(session.is_over(run.summary) for run in runs):
                    return [session.status(run.summary.run_id) for run in runs]
                if live:
                    live.update(Group(*(run.picture() for run in runs)), refresh=True)
            session.work_on([run.summary for run in runs], slots)
            time.sleep(waiting.pause())


class _Progress:
    def __init__(self, session: Session, summary: RunSummary, named: bool, gives_up: bool) -> None:
        self.summary = summary
        self._session = session
        self._gives_up = gives_up
        self._prefix = f"{summary.run_id} " if named else ""
        self.after: str | None = None
        self._quiet_since = time.monotonic()
        self._said: set[str] = set()
        remark(f"Run {summary.run_id}" + (f": {summary.goal}" if summary.goal else ""), "bold")

    def update(self) -> None:
        run_id = self.summary.run_id
        self.summary = self._session.summary(run_id)
        for event in every(self._session.events, run_id, after=self.after, limit=1000):
            self.after, self._quiet_since = str(event.event_id), time.monotonic()
            self._say(event)
        if time.monotonic() - self._quiet_since > _LONG_SILENCE:
            self._quiet_since = time.monotonic()
            self._mention_unserved()

    def picture(self) -> RenderableType:
        tasks = self._tasks(TaskStatus.RUNNING, TaskStatus.LANDING)
        tasks += self._tasks(TaskStatus.WAITING, TaskStatus.BLOCKED, TaskStatus.QUEUED)
        rows = [(task.alias, task.status, _doing(task)) for task in tasks[:_ROWS]]
        spend = self.summary.spend
        spent = f"; spent {spending(spend)}" if has_spend(spend) else ""
        heading = printable(f"\n{self._prefix}{tally(self.summary)}{spent}")
        return Group(Text(heading, "bold"), table(["", "", ""], rows))

    def _mention_unserved(self) -> None:
        for reason, words in _unserved(self._session, self.summary.run_id).items():
            if reason not in self._said:
                self._said.add(reason)
                warn(words)
                if " harness" in reason and self._gives_up:
                    self._session.cancel(self.summary.run_id)

    def _tasks(self, *statuses: TaskStatus) -> list[TaskReport]:
        return self._session.tasks(self.summary.run_id, status=statuses, limit=_ROWS).items

    def _say(self, event: Event) -> None:
        if event.kind not in _UNSAID:
            line = f"{when(event.at, '%H:%M:%S')} {self._prefix}{event.task or 'run'}: "
            remark(line + event.message, STYLES.get(event.kind.partition(".")[2]))


def _unserved(session: Session, run_id: str) -> dict[str, str]:
    """Each reason why no worker can take a ready task, with a warning of it."""
    found = dict[str, str]()
    if not (session.stack and session.awaits_a_worker()):
        for task in session.tasks(run_id, status=[TaskStatus.QUEUED], limit=_ROWS).items:
            if (reason := task.waiting_on or "").startswith("no worker"):
                hint = "start one with `wavelease worker --queues`"
                hint = "see `wavelease doctor`" if " harness" in reason else hint
                found.setdefault(reason, f"{task.alias}: {reason}; {hint}")
    return found


def _doing(task: TaskReport) -> str:
    if task.status != TaskStatus.RUNNING:
        return task.waiting_on or ""
    elapsed = (datetime.now(UTC) - task.attempts[-1].started_at).total_seconds()
    leased = f", holding {listed(task.writes, 3)}" if task.writes else ""
    state = current_pass(task) + ", stalled" * task.stalled
    return f"for {format_duration(max(elapsed, 0))}{leased}{state}"


def _mention_other_runs(session: Session, ids: list[str]) -> None:
    if session.stack and session.unattended:
        interruptions.pause_abandoned(session.stack, but=ids)
        running = every(session.runs, status=[RunStatus.RUNNING])
        if others := [run.run_id for run in running if run.run_id not in ids]:
            warn(f"these unfinished runs go on too: {listed(others)}; `wavelease pause` holds one")


def _show_reports(reports: list[Report]) -> None:
    show_json(reports[0] if len(reports) == 1 else reports)


def _leave(session: Session, ids: list[str], why: str) -> None:
    if session.unattended:
        remark(f"{why} Pausing, stopping the agents and saving their work ...")
        session.close()
    else:
        remark(f"{why} The workers are not this command's alone, so they go on.")
    remark(f"To go on:    {command('wavelease', 'wait', *ids)}")
    for run_id in ids:
        remark(f"To give up:  {command('wavelease', 'cancel', run_id)}")
