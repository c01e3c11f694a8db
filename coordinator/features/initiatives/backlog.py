"""The rows of an initiative's backlog. They are changed under the initiative's lock."""

import json
import re
from collections.abc import Sequence
from typing import get_args

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import wrong_state
from coordinator.engine.rules.states import UNDONE
from coordinator.store.database import clock
from coordinator.store.tables import BacklogComment, BacklogTask, Initiative, JobKind, Run, Task
from wavelease.api import actions as view
from wavelease.api.actions import (
    ALIAS_PREFIX,
    UNFINISHED,
    Priority,
    TaskChange,
    TaskFields,
    alias_of,
)
from wavelease.api.report import TaskStatus
from wavelease.base.text import cut, headline, storable
from wavelease.errors import Code, WaveleaseError
from wavelease.plan import model as plan

MOST_TASKS = 5_000
_LONGEST_COMMENT = 20_000
_ALIAS = re.compile(ALIAS_PREFIX + "([1-9][0-9]{0,8})")


def add(change: Change, initiative: Initiative, fields: TaskFields, by: str) -> BacklogTask:
    last = select(func.max(BacklogTask.number)).filter_by(initiative_key=initiative.key)
    if (number := (change.session.scalar(last) or 0) + 1) > MOST_TASKS:
        raise wrong_state(f"The backlog of {initiative.name} has had {MOST_TASKS:,} tasks.")
    task = BacklogTask(tenant=initiative.tenant, initiative_key=initiative.key, number=number)
    task.fields, task.links, task.created_at = fields, [], change.now
    change.session.add(task)
    change.record(initiative, "backlog.added", f"was added: {fields.title}", alias_of(number))
    _note_assignee(change, initiative, task, by)
    return task


def amend(
    change: Change, initiative: Initiative, task: BacklogTask, wanted: TaskChange, by: str
) -> None:
    if words := differences(before := task.fields, wanted):
        task.fields = task.fields.model_copy(update=wanted.model_dump(exclude_unset=True))
        change.record(initiative, "backlog.changed", headline(words, 400), alias_of(task.number))
    is_asked_again = bool(wanted.model_fields_set & {"assignee", "repo"})
    if before.assignee != task.fields.assignee or (
        is_asked_again and shown(task).in_its_run in (None, *UNDONE)
    ):
        _note_assignee(change, initiative, task, by)


def comment(
    session: Session, initiative: Initiative, number: int, kind: str, author: str, text: str
) -> BacklogComment:
    row = BacklogComment(tenant=initiative.tenant, initiative_key=initiative.key, number=number)
    row.at, row.kind, row.author = clock(session), kind, author
    row.text = cut(storable(text), _LONGEST_COMMENT)
    session.add(row)
    return row


def number_of(session: Session, task: Task) -> int | None:
    """Of the backlog task that this one does, or follows up."""
    first = session.get_one(Task, task.continues) if task.continues else task
    found = _ALIAS.fullmatch(first.alias) if task.run.initiative_key else None
    its = session.get(BacklogTask, (task.run.initiative_key, int(found[1]))) if found else None
    return its.number if its and its.run_id == task.run.run_id else None


def _note_assignee(change: Change, initiative: Initiative, task: BacklogTask, by: str) -> None:
    """Whoever is no member may be an agent."""
    assignee, is_open = task.fields.assignee, task.fields.status in UNFINISHED
    if assignee and is_open and assignee not in initiative.members:
        about = json.dumps({"number": task.number, "by": by})
        change.add_job(
            JobKind.ASSIGN, initiative.key, None, f"backlog={task.number}", payload=about
        )


def differences(now: TaskFields, wanted: TaskChange) -> str:
    return "; ".join(
        f"{name.replace('_', ' ')} from {_said(getattr(now, name))} to {_said(value)}"
        for name, value in wanted.model_dump(exclude_unset=True).items()
        if value != getattr(now, name)
    )


def find(session: Session, initiative: Initiative, number: int) -> BacklogTask:
    if task := session.get(BacklogTask, (initiative.key, number)):
        return task
    raise WaveleaseError(Code.NOT_FOUND, f"The backlog of {initiative.name} has no task {number}.")


def tasks(session: Session, initiative: Initiative) -> list[BacklogTask]:
    """The most urgent first."""
    query = select(BacklogTask).filter_by(initiative_key=initiative.key)
    urgency = get_args(Priority).index
    return sorted(session.scalars(query), key=lambda t: (urgency(t.fields.priority), t.number))


def open_tasks(session: Session, initiative: Initiative) -> list[BacklogTask]:
    found = tasks(session, initiative)
    return [task for task in found if not _run_of(task) and task.fields.status in UNFINISHED]


def note_run(change: Change, run: Run, specs: Sequence[plan.Task]) -> None:
    named = (_ALIAS.fullmatch(s.alias) for s in specs if run.initiative_key)
    if numbers := [int(found[1]) for found in named if found]:
        theirs = update(BacklogTask).filter_by(initiative_key=run.initiative_key)
        taken = theirs.where(BacklogTask.number.in_(numbers)).values(run_id=run.run_id)
        for number in change.session.scalars(taken.returning(BacklogTask.number)).all():
            words = f"was taken up by run {run.run_id}"
            change.record(run.initiative, "backlog.planned", words, alias_of(number))


def shown(task: BacklogTask) -> view.BacklogTask:
    own = {name: getattr(task, name) for name in ("number", "links", "created_at")}
    own |= {"run_id": _run_of(task), "in_its_run": _run_of(task) and task.in_its_run}
    return view.BacklogTask(**dict(task.fields), **own)


def _run_of(task: BacklogTask) -> str | None:
    return None if task.in_its_run == TaskStatus.CANCELLED else task.run_id


def _said(value: object) -> str:
    return f'"{value}"' if value else "nothing"
