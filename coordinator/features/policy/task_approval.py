"""The approval that a task with `approval: true` needs before it starts."""

from coordinator.engine.core import decisions, kinds
from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Feature
from coordinator.engine.core.kinds import APPROVAL_LASTS
from coordinator.engine.lifecycle import progress
from coordinator.store.tables import Decision, Run, Task, Wait
from wavelease.api.decisions import Answer, DecisionRequest
from wavelease.base.text import cut, headline


def _ask(change: Change, task: Task) -> None:
    spec = task.spec
    request = DecisionRequest(
        question=f"May task {task.alias} start? {headline(spec.description or spec.run or '')}",
        context={
            "run": cut(spec.run or "", 10_000),
            "verify": cut(spec.verify or "", 2_000),
            "setup": cut(task.run.options.setup or "", 2_000),
            "description": cut(spec.description, 4_000),
        },
    )
    decisions.add(change, KIND, request, task.run, task)


def apply(change: Change, decision: Decision, answer: Answer) -> None:
    task, by = decision.task, decision.closed_by
    assert task is not None
    if answer.option == "approve":
        task.approved_until = (decision.closed_at or change.now) + APPROVAL_LASTS
        progress.make_ready(change, task, f"approved by {by}")
    else:
        how = "rejected" if answer.option else "withdrawn"
        progress.fail(change, task, f"its approval was {how} by {by}")


KIND = kinds.approval("start", apply=apply)


class TaskApprovals(Feature):
    kinds = (KIND,)

    def review(self, change: Change, run: Run) -> None:
        for task in decisions.unasked(change, run, Wait.APPROVAL):
            _ask(change, task)
