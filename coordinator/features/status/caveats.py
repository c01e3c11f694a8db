"""Gathers what a person should know before they trust a run's result."""

from collections.abc import Iterator

from sqlalchemy import func, select
from sqlalchemy.orm import Session, undefer

from coordinator.engine.core.queries import set_aside_in
from coordinator.engine.rules.states import IDLE, LIVE
from coordinator.store.tables import Attempt, Decision, Message, Run, Task
from wavelease.api.decisions import DecisionClass
from wavelease.api.report import Caveat, Outcome, TaskStatus, Verdict
from wavelease.base.text import counted, listed
from wavelease.plan.roster import Role

_CAN_OVERRULE = (DecisionClass.ATTEMPT_CAP, DecisionClass.EXTENSION_CAP, DecisionClass.BRANCH)
_OVERRULING = ("accept", "skip_item")


def of_run(session: Session, run: Run, content: bool = True) -> list[Caveat]:
    """The gravest first. Without `content`, nothing that an agent wrote is in them."""
    found = [
        *_concerns(session, run),
        *_overruled(session, run),
        *_unheard(session, run),
        *_unchanged(session, run),
        *_fanned_out_into_nothing(session, run),
        *_set_aside(session, run),
        *_lost(session, run),
    ]
    return found if content else [one.model_copy(update={"details": []}) for one in found]


def _concerns(session: Session, run: Run) -> Iterator[Caveat]:
    query = select(Task).filter_by(run_key=run.key, verdict=Verdict.CONCERN)
    for task in session.scalars(query.order_by(Task.position).options(undefer(Task.findings))):
        gravest_first = sorted(task.findings, key=lambda finding: finding.severity)
        yield Caveat(
            kind="concern",
            task=task.alias,
            text=f"{task.alias} says CONCERN, with {counted(len(task.findings), 'finding')}",
            details=[f"{finding.severity}: {finding.text}" for finding in gravest_first],
        )


def _overruled(session: Session, run: Run) -> Iterator[Caveat]:
    query = select(Decision).where(Decision.run_key == run.key, Decision.class_.in_(_CAN_OVERRULE))
    for decision in session.scalars(query.order_by(Decision.created_at)):
        if decision.answer and decision.answer.option in _OVERRULING:
            alias = decision.task.alias if decision.task else None
            about = f"the {decision.class_} decision" + (f" on {alias}" if alias else "")
            text = f"{decision.closed_by} answered {decision.answer.option} to {about}"
            yield Caveat(kind="overruled", task=alias, text=text, details=[decision.question])


def _unheard(session: Session, run: Run) -> Iterator[Caveat]:
    query = select(Task.alias, Message.text).join(Message).where(Message.heard_in.is_(None))
    query = query.where(Task.run_key == run.key, Task.status.not_in((*IDLE, *LIVE)))
    for alias, text in session.execute(query.order_by(Task.position, Message.number)):
        yield Caveat(
            kind="unheard",
            task=alias,
            text=f"{alias} ended without a message to it",
            details=[text],
        )


def _unchanged(session: Session, run: Run) -> Iterator[Caveat]:
    query = select(Task.alias, Task.unchanged_because).filter_by(
        run_key=run.key, role=Role.IMPLEMENTER, status=TaskStatus.DONE, commit=None
    )
    for alias, why in session.execute(query.order_by(Task.position)) if run.source else ():
        details = [why or "it ran, and left no file different from the branch"]
        yield Caveat(kind="unchanged", task=alias, text=f"{alias} changed nothing", details=details)


def _fanned_out_into_nothing(session: Session, run: Run) -> Iterator[Caveat]:
    query = select(Task).filter_by(
        run_key=run.key, role=Role.META, status=TaskStatus.DONE, attempts=0
    )
    for task in session.scalars(query.where(Task.unchanged_because.is_not(None))):
        text = f"{task.alias} had nothing to do: {task.unchanged_because}"
        yield Caveat(kind="unchanged", task=task.alias, text=text, details=[])


def _set_aside(session: Session, run: Run) -> Iterator[Caveat]:
    for alias, files in set_aside_in(session, run):
        text = f"{alias} wrote files that did not land"
        yield Caveat(kind="set_aside", task=alias, text=text, details=[files])


def _lost(session: Session, run: Run) -> Iterator[Caveat]:
    query = select(Task.alias, func.count()).join(Attempt).group_by(Task.alias)
    query = query.where(Task.run_key == run.key, Attempt.outcome == Outcome.LOST)
    if lost := dict(session.execute(query.order_by(Task.alias)).all()):
        text = f"lost {counted(sum(lost.values()), 'attempt')} to a silent worker: {listed(lost)}"
        yield Caveat(kind="lost", task=None, text=f"the run {text}", details=[])
