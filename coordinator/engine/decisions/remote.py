"""The decision about a remote that does not take a run's work, where waiting will not help."""

from coordinator.engine.core import decisions, jobs
from coordinator.engine.core.change import Change
from coordinator.engine.core.kinds import STOP, Kind, options
from coordinator.engine.lifecycle import steering
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.store.tables import Attempt, Decision, Job, JobKind, Run
from wavelease.api.decisions import Answer, ClassRules, DecisionClass, DecisionRequest, Severity
from wavelease.base.text import cut


def ask(change: Change, run: Run, said: str, landing: Attempt | None = None) -> None:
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


def has_answered(change: Change, landing: Attempt) -> None:
    """A landing that is held up goes on trying, and takes its question back when it has ended."""
    run = landing.task.run
    for decision in _pending(change, run) if run.pause_reason else ():
        if decision.dedupe_key == landing.id and not decision.closed_at:
            decisions.retire(change, decision, "the landing has ended")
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
