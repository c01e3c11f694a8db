"""How messages, edits and takeovers attach to the engine."""

from sqlalchemy.orm import Session

from coordinator.access.loaders import find_task
from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Feature
from coordinator.engine.core.kinds import QUESTION
from coordinator.engine.core.queries import tasks_of
from coordinator.engine.rules import halts
from coordinator.engine.rules.states import IDLE, OPEN_RUN, dispatch_of
from coordinator.features.talking import messages, syncing, takeovers
from coordinator.store.tables import Attempt, Decision, Halt, Purpose, Run, Task, Wait
from wavelease.api.context import Context
from wavelease.api.decisions import Answer
from wavelease.api.report import Outcome, RunStatus, TaskStatus
from wavelease.api.wire import MAX_MESSAGES, Assignment, Finish
from wavelease.plan.roster import Role

_MOST_TOLD_AT_ONCE = 100


class Talking(Feature):
    def attempt_started(self, change: Change, attempt: Attempt) -> None:
        """A command has them all in its prompt. A model's worker says what it has been given."""
        task = attempt.task
        in_prompt = (
            m.id for m in messages.of(change.session, task) if task.spec.run or m.is_answer
        )
        messages.note_heard(change, task, set(in_prompt))

    def assign(self, session: Session, attempt: Attempt, assignment: Assignment) -> None:
        assignment.by_hand = bool(attempt.task.by_hand)
        if attempt.task.told:
            assignment.inbox = messages.inbox_of(session, attempt.task)

    def inform(self, session: Session, attempt: Attempt, context: Context) -> None:
        task = attempt.task
        checked = [find_task(session, task.run, work.alias) for work in context.checked_work]
        shown = messages.shown(session, [task, *checked])
        context.messages = shown[task.id]
        for work, its_task in zip(context.checked_work, checked, strict=True):
            work.messages = shown[its_task.id]

    def attempt_reported(self, change: Change, attempt: Attempt, report: Finish) -> None:
        task = attempt.task
        if task.spec.run or not task.told:
            return
        _forget(change, attempt, but=report.heard)
        messages.note_heard(change, task, report.heard)
        unheard = messages.waiting(change.session, task)
        if unheard and report.outcome == Outcome.SUCCEEDED:
            halts.request(attempt, Halt.MESSAGE, unheard[0].actor)

    def attempt_ended(self, change: Change, attempt: Attempt) -> bool:
        task = attempt.task
        if attempt.outcome == Outcome.SUCCEEDED:
            return False
        if attempt.outcome == Outcome.LOST and not task.spec.run:
            _forget(change, attempt, but=[])  # Its conversation went with its worker.
        if (person := task.by_hand) and not task.run.cancelling:
            attempt.finished = attempt.commit is not None
            if attempt.outcome == Outcome.FAILED:
                takeovers.hold(change, task, person, "has it again, as their work did not land")
                return True
        is_awaited = messages.waiting(change.session, task)
        if is_awaited or attempt.halt not in (None, Halt.NEW_VERIFY):
            messages.needs_its_agent(change, task)
        elif attempt.halt and attempt.reached_verify:
            attempt.finished = True
        if attempt.halt == Halt.TAKEOVER and not task.run.cancelling:
            takeovers.hold(change, task, attempt.halted_by or "")
            return True
        return task.purpose == Purpose.SYNC and syncing.look_again(
            change, task, attempt.error or ""
        )

    def answer_applied(self, change: Change, decision: Decision, answer: Answer) -> None:
        run, by = decision.run, decision.closed_by or ""
        if not (answer.text and run and run.status in OPEN_RUN and not run.cancelling):
            return
        is_answer = decision.kind == QUESTION and decision.task is not None
        for task in _concerned(change, run, decision.task)[:_MOST_TOLD_AT_ONCE]:
            if task.told < MAX_MESSAGES and dispatch_of(run.options).is_published:
                messages.add(change, task, answer.text, by, is_answer=is_answer)

    def run_ending(self, change: Change, run: Run, status: RunStatus) -> RunStatus | None:
        return (
            None
            if run.source and not run.cancelling and syncing.is_looking(change, run)
            else status
        )


def _forget(change: Change, attempt: Attempt, but: list[str]) -> None:
    for message in messages.of(change.session, attempt.task):
        if message.heard_in == attempt.number and not message.is_answer and message.id not in but:
            message.heard_in = None


def _concerned(change: Change, run: Run, about: Task | None) -> list[Task]:
    """The tasks that an answer's text is for."""
    can_hear = (*IDLE, TaskStatus.RUNNING)
    if about and about.wait != Wait.FIX:
        return [about] if about.status in can_hear else []
    tasks = tasks_of(change.session, run, can_hear)
    if about:
        return [t for t in tasks if t.role == Role.IMPLEMENTER and about.alias in t.spec.depends_on]
    return [task for task in tasks if task.attempts and task.wait != Wait.FIX and not task.spec.run]
