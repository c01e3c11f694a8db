"""Starts the run for a backlog task that has been assigned to an agent. Safe to repeat."""

import json
from contextlib import suppress

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access import locating, tokens
from coordinator.access.principal import Principal
from coordinator.engine.core import jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.queries import wrong_state
from coordinator.engine.rules.states import IDLE, LIVE
from coordinator.features import products
from coordinator.features.initiatives import backlog, backlog_editing, members
from coordinator.features.runs import submit
from coordinator.store.tables import BacklogComment, Initiative, Job, JobKind, Product, Run, Token
from wavelease.api.actions import BacklogTask, TaskChange, TaskFields, TaskNumber, alias_of
from wavelease.api.operations.declaring import body_of
from wavelease.base.text import headline, listed
from wavelease.errors import WaveleaseError
from wavelease.git.git import GitError
from wavelease.plan.loader import Plan
from wavelease.plan.model import Roster
from wavelease.plan.roster import ROLES, Role, role_of


def add(backend: Backend, principal: Principal, name: str, fields: TaskFields) -> BacklogTask:
    """With an agent as its assignee, this starts a run."""
    number = backlog_editing.add(backend, principal, name, fields).number
    return _start_now(backend, principal, name, number)


def amend(
    backend: Backend, principal: Principal, name: str, number: TaskNumber, wanted: TaskChange
) -> BacklogTask:
    """Assigning it to an agent starts a run."""
    backlog_editing.amend(backend, principal, name, number, wanted)
    return _start_now(backend, principal, name, number)


def start(backend: Backend, job: jobs.Taken) -> str:
    """The task's thread says what came of it."""
    asked, why = json.loads(job.payload or ""), None
    with backend.database.read() as session:
        initiative = session.get_one(Initiative, job.subject)
        task = backlog.shown(backlog.find(session, initiative, asked["number"]))
        name, places = initiative.name, [task.repo] if task.repo else _places(session, initiative)
        said = select(BacklogComment).filter_by(initiative_key=initiative.key, number=task.number)
        thread = session.scalars(said.filter_by(kind="comment").order_by(BacklogComment.id))
        comments = [f"A comment from {one.author}: {one.text}" for one in thread]
        run_id = session.scalar(
            select(Run.run_id).filter_by(tenant=job.tenant, idempotency_key=job.id)
        )
    try:
        if not run_id and (role := _role_of(backend, task.assignee, places)):
            plan = _plan(name, task, role, places, comments)
            run_id = submit.submit(
                backend, _as_they_are(backend, job.tenant, asked["by"]), plan, job.id
            ).run_id
    except (WaveleaseError, GitError) as error:
        if isinstance(error, WaveleaseError) and error.transient:
            raise
        why = str(error)
    words = (
        f"{task.assignee} works on this, in run {run_id}."
        if run_id
        else why and f"No run was started: {why}"
    )
    with backend.database.write() as session:
        if jobs.done(session, job) and words:
            its = session.get_one(Initiative, job.subject)
            backlog.comment(session, its, task.number, "note", "wavelease", words)
    return words or "its assignee is no agent"


def _start_now(backend: Backend, principal: Principal, name: str, number: int) -> BacklogTask:
    """The policy worker would do the same, but the caller should hear of the run."""
    with backend.database.read() as session:
        key = members.find_to_mask(session, principal.tenant, name).key
        waiting = session.scalars(select(Job).filter_by(subject=key, kind=JobKind.ASSIGN))
        due = [jobs.Taken(j.id, j.tenant, key, j.payload, 0, j.kind, None, None) for j in waiting]
    for job in due:
        with suppress(WaveleaseError):
            start(backend, job)
    return backlog_editing.get(backend, principal, name, number)


def _places(session: Session, initiative: Initiative) -> list[str]:
    """Its product's repositories, or else those that it has worked on."""
    if product := initiative.product and session.get(
        Product, (initiative.tenant, initiative.product)
    ):
        return products.locations_of(product)
    runs = select(Run).filter_by(initiative_key=initiative.key).where(Run.repository.is_not(None))
    return list({run.repository: run.options.repo or "" for run in session.scalars(runs)}.values())


def _role_of(backend: Backend, assignee: str | None, places: list[str]) -> Role | None:
    """None for a person."""
    roster = Roster()
    if assignee and len(places) == 1:
        with suppress(WaveleaseError):
            roster = locating.roster_of(backend, places[0]) or roster
    if assignee is None or assignee not in (*ROLES, *roster.agents):
        return None
    return role_of(assignee, roster.agents[assignee].role if assignee in roster.agents else None)


def _plan(name: str, task: BacklogTask, role: Role, places: list[str], said: list[str]) -> Plan:
    if task.in_its_run in (*IDLE, *LIVE):
        raise wrong_state(f"run {task.run_id} is at work on it. Cancel that, and assign it again.")
    if len(places) != 1:
        among = f", such as {listed(places, 3)}" if places else ""
        raise wrong_state(f"say where it is to work, with the task's `repo`{among}.")
    description = "\n\n".join([task.title, task.description, *said[-20:]]).strip()
    its: dict[str, object] = {
        "alias": alias_of(task.number),
        "agent": task.assignee,
        "description": description,
    }
    its["writes"] = [] if role == Role.IMPLEMENTER else None
    return body_of(Plan, goal=headline(task.title), repo=places[0], initiative=name, tasks=[its])


def _as_they_are(backend: Backend, tenant: str, actor: str) -> Principal:
    with backend.database.read() as session:
        own = select(Token.hash).filter_by(tenant=tenant, name=actor.partition(":")[2])
        return tokens.look_up(session, session.scalar(own.filter_by(revoked_at=None)) or "")
