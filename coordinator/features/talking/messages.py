"""Keeps people's messages to a task, and notes which of them its agent has been given."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access import clearance
from coordinator.access.loaders import find_attempt
from coordinator.access.principal import ATTEMPT, Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import attempts_of, live_attempt
from coordinator.engine.lifecycle.transaction import changing_attempt
from coordinator.store.columns import new_id
from coordinator.store.tables import Attempt, Message, Task
from wavelease.api import report, wire
from wavelease.api.report import TaskStatus
from wavelease.api.talking import Heard
from wavelease.base.text import counted
from wavelease.errors import Code, WaveleaseError


def add(
    change: Change, task: Task, text: str, actor: str, urgent: bool = False, is_answer: bool = False
) -> None:
    if task.told >= wire.MAX_MESSAGES:
        raise WaveleaseError(
            Code.TOO_LARGE, f"Task {task.alias!r} has had {wire.MAX_MESSAGES:,} messages."
        )
    task.told += 1
    message = Message(tenant=task.tenant, id=new_id("msg", size=6), task_id=task.id, at=change.now)
    message.number, message.text, message.actor = task.told, text, actor
    message.urgent, message.is_answer = urgent, is_answer
    change.session.add(message)
    change.record(task.run, "message.sent", f"has a message from {actor}", task)
    needs_its_agent(change, task)
    if task.status == TaskStatus.RUNNING:
        live_attempt(change.session, task).told = task.told


def needs_its_agent(change: Change, task: Task) -> None:
    """Work that had only to be verified is no longer finished."""
    for attempt in () if task.by_hand else attempts_of(change.session, task):
        attempt.finished = attempt.reached_verify = False


def of(session: Session, task: Task) -> Sequence[Message]:
    query = select(Message).filter_by(task_id=task.id).order_by(Message.number)
    return session.scalars(query).all() if task.told else []


def waiting(session: Session, task: Task) -> list[Message]:
    return [message for message in of(session, task) if message.heard_in is None]


def note_heard(change: Change, task: Task, ids: Collection[str]) -> None:
    """By its latest attempt."""
    heard = [message for message in waiting(change.session, task) if message.id in ids]
    its_log = select(Attempt.log_size).filter_by(task_id=task.id, number=task.attempts)
    for message in heard:
        message.heard_in, message.heard_at = task.attempts, change.session.scalar(its_log)
    if heard:
        change.record(task.run, "message.delivered", f"got {counted(len(heard), 'message')}", task)


def text_for(reader: Principal, message: Message) -> str:
    """A review's comments quote lines of the diff."""
    if reader.can(Capability.READ_CONTENT):
        return message.text
    return re.sub(r"(?m)^> .*", f"> {clearance.MASKED}", message.text)


def shown(
    session: Session, tasks: Sequence[Task], reader: Principal | None = None
) -> dict[str, list[report.Message]]:
    """By task id. With no reader, they are for an agent's prompt, and whole."""
    found = defaultdict[str, list[report.Message]](list)
    if ids := [task.id for task in tasks if task.told]:
        query = select(Message).where(Message.task_id.in_(ids)).order_by(Message.number)
        for one in session.scalars(query):
            text = text_for(reader, one) if reader else one.text
            view = report.Message(text=text, by=one.actor, delivered=one.heard_in is not None)
            found[one.task_id].append(view)
    return found


def inbox_of(session: Session, task: Task) -> wire.Inbox:
    said = [
        wire.Said(
            message_id=one.id,
            words=f"A message to you from {one.actor} ({one.id}):\n\n{one.text}",
            urgent=one.urgent,
        )
        for one in of(session, task)
        if not one.is_answer
    ]
    return wire.Inbox(told=task.told, messages=said)


def collect(backend: Backend, principal: Principal, attempt_id: str, heard: Heard) -> wire.Inbox:
    """A hook asks after each of an agent's steps, so the usual call takes no lock."""
    is_its_own = principal.kind == ATTEMPT and principal.name == attempt_id
    with backend.database.read() as session:
        own = session.get_one(Attempt, attempt_id) if is_its_own else None
        task = (own or find_attempt(session, principal, attempt_id)).task
        inbox, unheard = inbox_of(session, task), {one.id for one in waiting(session, task)}
    if unheard.intersection(heard.message_ids):
        around = changing_attempt(backend, principal.actor, principal.tenant, attempt_id)
        with around as (change, attempt):
            if attempt.deadline:
                note_heard(change, attempt.task, heard.message_ids)
    return inbox
