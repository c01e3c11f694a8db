"""The decision about a remote that does not take a run's work, where waiting will not help."""

from datetime import timedelta

from sqlalchemy import select

from coordinator.engine.core import decisions, jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Feature
from coordinator.engine.core.jobs import POLICY_WORKER
from coordinator.engine.core.kinds import STOP, Kind, options
from coordinator.engine.lifecycle import endings, steering
from coordinator.engine.lifecycle.transaction import changing_attempt
from coordinator.engine.rules.endings import CANCELLED, End
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.store.tables import Attempt, Decision, Job, JobKind, Run, Wait
from wavelease.api.decisions import Answer, ClassRules, DecisionClass, DecisionRequest, Severity
from wavelease.api.wire import Finish, Trouble
from wavelease.base.text import cut, storable

# A landing that has been held up for this long is put to a person.
_LONG_ENOUGH = timedelta(hours=1)


def explain_delay(backend: Backend, job: jobs.Taken, reason: str, for_good: bool) -> None:
    """A cancelled run does not wait for it. The job stays, to put up the fence when it can."""
    with changing_attempt(backend, POLICY_WORKER, job.tenant, job.subject) as (change, attempt):
        task, note = attempt.task, storable(reason)
        if attempt.outcome is None and task.run.cancelling:
            endings.end_attempt(change, attempt, CANCELLED)
        elif attempt.outcome is None or task.wait == Wait.REMOTE:
            if attempt.outcome is None and task.note != note:
                task.note = note
                change.record(task.run, "task.waiting", f"waits to land: {note}", task)
            since = change.session.scalar(select(Job.troubled_since).filter_by(id=job.id))
            if for_good or (since and change.now - since > _LONG_ENOUGH):
                _ask(change, task.run, note, landing=attempt)


def _ask(change: Change, run: Run, said: str, landing: Attempt | None = None) -> None:
    """Once, however many of the run's tasks meet it. The run pauses, so that it spends no more."""
    if run.cancelling or run.status not in OPEN_RUN or _pending(change, run):
        return
    request = DecisionRequest(
        question=f"The repository does not take the work of run {run.run_id}. Put that right and "
        "try again, or stop?",
        dedupe_key=landing.id if landing else None,
    )
    # The remote's words may quote an agent's files.
    decisions.add(change, KIND, request, run, pauses=True, evidence={"error": cut(said, 2_000)})
    steering.update_pause(change, run)


def _pending(change: Change, run: Run) -> list[Decision]:
    return [one for one in decisions.pending(change, run) if one.kind == KIND.name]


def _apply(change: Change, decision: Decision, answer: Answer) -> None:
    if answer.option == "stop":
        steering.stop_as_answered(change, decision)
    else:
        its_own = (Job.run_key == decision.run_key) & (Job.kind == JobKind.LAND)
        jobs.hurry(change.session, its_own, change.now)


KIND = Kind(
    "remote",
    DecisionClass.REMOTE,
    ClassRules(severity=Severity.HIGH, options=options(retry="Try again", stop=STOP)),
    _apply,
    needs_an_answer=True,
)


class Remotes(Feature):
    kinds = (KIND,)

    def attempt_ending(self, change: Change, attempt: Attempt, report: Finish, end: End) -> End:
        if end.trouble == Trouble.REFUSED:
            _ask(change, attempt.task.run, end.error or "")
        return end

    def landing_ended(self, change: Change, attempt: Attempt) -> None:
        """A landing that is held up goes on trying, and takes its question back when it ends."""
        run = attempt.task.run
        for decision in _pending(change, run) if run.pause_reason else ():
            if decision.dedupe_key == attempt.id and not decision.closed_at:
                decisions.retire(change, decision, "the landing has ended")
                steering.update_pause(change, run)
