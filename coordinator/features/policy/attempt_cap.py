"""The decision about a task that has had all of its attempts."""

from pydantic import JsonValue
from sqlalchemy import select

from coordinator.engine.core import decisions
from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Feature
from coordinator.engine.core.kinds import STOP, Kind, options
from coordinator.engine.lifecycle import progress, steering
from coordinator.store.tables import Attempt, Decision, Run, Task, Wait
from wavelease.api.decisions import Answer, ClassRules, DecisionClass, DecisionRequest

_ERRORS_SHOWN = 3


def _ask(change: Change, task: Task) -> None:
    latest = select(Attempt).filter_by(task_id=task.id).order_by(Attempt.number.desc())
    errors: list[JsonValue] = [
        {"attempt": attempt.number, "outcome": attempt.outcome, "error": attempt.error}
        for attempt in change.session.scalars(latest.limit(_ERRORS_SHOWN)).all()[::-1]
    ]
    request = DecisionRequest(
        question=f"Task {task.alias} is at its cap: {task.note}. Try again, skip it, or stop?",
        context={"attempts": task.attempts},
    )
    pauses = task.wait == Wait.ATTEMPT_CAP
    decisions.add(change, KIND, request, task.run, task, pauses=pauses, evidence={"errors": errors})


def _apply(change: Change, decision: Decision, answer: Answer) -> None:
    task, by = decision.task, decision.closed_by
    assert task is not None
    if answer.option == "allow_one":
        task.forgiven, task.max_attempts = task.attempts, 1
        progress.make_ready(change, task, f"{by} allowed one more attempt")
    elif answer.option == "skip_item":
        progress.waive(change, task, f"skipped by {by}")
    else:
        steering.stop_as_answered(change, decision)


_OPTIONS = options(
    allow_one="Allow one more attempt",
    skip_item="Skip the task, and the work that builds on it",
    stop=STOP,
)
KIND = Kind(
    "attempt-cap",
    DecisionClass.ATTEMPT_CAP,
    ClassRules(options=_OPTIONS),
    _apply,
    needs_an_answer=True,
)


class AttemptCaps(Feature):
    kinds = (KIND,)

    def review(self, change: Change, run: Run) -> None:
        for task in decisions.unasked(change, run, Wait.ATTEMPT_CAP, Wait.PARKED):
            _ask(change, task)
