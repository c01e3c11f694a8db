"""A backlog task's comments: its agent's result, and members' replies, which reach that agent."""

from sqlalchemy import select

from coordinator.access import clearance
from coordinator.access.loaders import find_task
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Feature
from coordinator.engine.lifecycle.transaction import changing_run
from coordinator.engine.rules.states import IDLE, LIVE, UNDONE
from coordinator.features.initiatives import backlog, members
from coordinator.features.initiatives.transaction import changing_initiative
from coordinator.features.runs import retries
from coordinator.features.talking import choosing, telling
from coordinator.paging import Window
from coordinator.store.tables import BacklogComment, Decision, Run, Task
from wavelease.api import actions as view
from wavelease.api.actions import TaskNumber, alias_of
from wavelease.api.report import Page, TaskStatus
from wavelease.errors import WaveleaseError


def add(
    backend: Backend,
    principal: Principal,
    name: str,
    number: TaskNumber,
    request: view.CommentRequest,
) -> view.BacklogComment:
    """The agent that it is assigned to gets it as a message, and goes on if it had ended."""
    principal.require(Capability.SUBMIT)
    with backend.database.read() as session:
        initiative = members.find(session, principal, name, as_member=True)
        task = backlog.shown(backlog.find(session, initiative, number))
    unheard = None
    try:
        if task.run_id and task.in_its_run and task.assignee:
            _pass_on(backend, principal, task, request.text)
    except WaveleaseError as error:
        if error.transient:
            raise
        unheard = f"That comment did not reach {task.assignee}: {error}"
    with changing_initiative(backend, principal, name) as (change, initiative):
        row = backlog.comment(
            change.session, initiative, number, "comment", principal.actor, request.text
        )
        if unheard:
            backlog.comment(change.session, initiative, number, "note", "wavelease", unheard)
        change.record(initiative, "backlog.commented", "has a new comment", alias_of(number))
        return _shown(principal, row)


def list_comments(
    backend: Backend, principal: Principal, name: str, number: TaskNumber | None, window: Window
) -> Page[view.BacklogComment]:
    """The oldest first. Anyone who is cleared for the initiative may read them."""
    principal.require(Capability.READ_SUMMARIES)
    with backend.database.read() as session:
        initiative = members.find(session, principal, name)
        query = select(BacklogComment).filter_by(initiative_key=initiative.key)
        if number:
            query = query.filter_by(number=backlog.find(session, initiative, number).number)
        query = query.where(BacklogComment.id > window.after_number).order_by(BacklogComment.id)
        rows = session.scalars(query.limit(window.probe)).all()
        return window.page(
            rows, lambda row: row.id, lambda some: [_shown(principal, r) for r in some]
        )


class Assignments(Feature):
    def announce(
        self, change: Change, news: str, run: Run | None, decision: Decision | None
    ) -> None:
        initiative = run.initiative if run and run.initiative_key else None
        task = decision.task if initiative and decision and news == "decision.raised" else None
        if initiative and decision and task and (number := backlog.number_of(change.session, task)):
            words = f"It waits for the decision {decision.id}, which `wavelease decisions` shows."
            backlog.comment(change.session, initiative, number, "note", "wavelease", words)

    def task_ended(self, change: Change, task: Task) -> None:
        initiative = task.run.initiative if task.run.initiative_key else None
        if initiative and (number := backlog.number_of(change.session, task)):
            landed = (
                f"\n\nIt landed {task.commit[:10]}, in run {task.run.run_id}."
                if task.commit
                else ""
            )
            words = f"{task.result or 'It is done.'}{landed}"
            if task.status != TaskStatus.DONE:
                words = f"Its task is {task.status}: {task.note}"
            author = f"agent:{task.spec.agent}"
            backlog.comment(change.session, initiative, number, "result", author, words)


def _pass_on(backend: Backend, principal: Principal, task: view.BacklogTask, text: str) -> None:
    with changing_run(backend, principal, task.run_id or "") as (change, run):
        first = find_task(change.session, run, alias_of(task.number))
        is_replaced = first.spec.agent != task.assignee and task.in_its_run not in (*IDLE, *LIVE)
        if first.spec.run or is_replaced:
            return
        choosing.require_steerable(change, principal, run)
        if (latest := choosing.named(change, run, first.alias)).status in UNDONE:
            retries.retry(change, run, latest.alias)
        telling.say_as(change, principal, latest, text)


def _shown(reader: Principal, row: BacklogComment) -> view.BacklogComment:
    is_hidden = row.kind == "result" and not reader.can(Capability.READ_CONTENT)
    text = clearance.MASKED if is_hidden else row.text
    return view.BacklogComment(
        task=row.number, at=row.at, kind=row.kind, author=row.author, text=text
    )
