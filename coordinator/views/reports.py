"""Reads runs: summaries, whole reports, tasks, events and diffs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session, undefer

from coordinator.access import clearance
from coordinator.access.loaders import find_task, find_to_mask, reading_run
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.queries import saved_ref, tasks_of
from coordinator.engine.rules.states import IDLE, dispatch_of
from coordinator.features.agents import subtasks
from coordinator.features.delivery.views import steps_of
from coordinator.features.hosted.driver import quiet_for
from coordinator.features.status import caveats, inbox
from coordinator.features.status.events import event_views
from coordinator.features.status.summaries import (
    NO_SPEND,
    extensions_of,
    shown_status,
    spend_of,
    summarise,
)
from coordinator.features.status.waiting import Reasons
from coordinator.features.talking import messages
from coordinator.paging import MAX_PAGE, Window
from coordinator.store.database import clock
from coordinator.store.tables import Attempt, Decision, Event, Patch, Run, Task
from wavelease.api import decisions as api
from wavelease.api import report as view
from wavelease.api.report import Page, TaskStatus
from wavelease.errors import Code, WaveleaseError
from wavelease.plan.briefs import brief
from wavelease.plan.roster import Role


def report(backend: Backend, principal: Principal, run_id: str) -> view.Report:
    with reading_run(backend, principal, run_id) as (session, run):
        reasons, tasks = Reasons(session, run), list[view.TaskReport]()
        window: Window | None = Window(limit=MAX_PAGE)
        while window:
            page = _task_page(backend, session, principal, run, reasons, (), window)
            tasks += page.items
            window = Window(page.next, MAX_PAGE) if page.next else None
        raised = select(Decision).filter_by(run_key=run.key).order_by(Decision.created_at)
        now = clock(session)
        return view.Report(
            **dict(summarise(backend, session, run, principal)),
            tasks=tasks,
            caveats=caveats.of_run(session, run, _sees_content(session, principal, run)),
            decisions=[inbox.view(session, one, principal, now) for one in session.scalars(raised)],
            extensions=extensions_of(session, run),
            loose_tasks=subtasks.of_run(session, principal, run),
            steps=steps_of(session, run),
        )


def report_on(backend: Backend, principal: Principal, about: api.Decision) -> view.Report:
    """Of the decision's run, with only that decision and its task."""
    with reading_run(backend, principal, about.run_id or "") as (session, run):
        its_task, reasons = Task.alias == about.task, Reasons(session, run)
        page = _task_page(backend, session, principal, run, reasons, (), Window(limit=1), its_task)
        return view.Report(
            **dict(summarise(backend, session, run, principal)),
            tasks=page.items,
            decisions=[about],
            extensions=extensions_of(session, run),
            caveats=[],
            loose_tasks=[],
            steps=[],
        )


def list_caveats(backend: Backend, principal: Principal, run_id: str) -> list[view.Caveat]:
    with reading_run(backend, principal, run_id) as (session, run):
        return caveats.of_run(session, run, _sees_content(session, principal, run))


def list_tasks(
    backend: Backend,
    principal: Principal,
    run_id: str,
    status: Sequence[TaskStatus],
    window: Window,
) -> Page[view.TaskReport]:
    with reading_run(backend, principal, run_id) as (session, run):
        return _task_page(backend, session, principal, run, Reasons(session, run), status, window)


def get_task(
    backend: Backend, principal: Principal, name: str, run_id: str | None
) -> tuple[str, view.TaskReport]:
    """By its id, or by its alias in a run that is named. Returns its run's id too."""
    principal.require(Capability.READ_SUMMARIES)
    with backend.database.read() as session:
        task = session.scalar(select(Task).filter_by(tenant=principal.tenant, id=name))
        if task is None and run_id is None:
            raise WaveleaseError(
                Code.NOT_FOUND, f"There is no task {name!r}. An alias needs its run."
            )
        task = task or find_task(session, find_to_mask(session, principal, run_id or ""), name)
        before = Window(str(task.position - 1) if task.position else None, 1)
        page = _task_page(
            backend, session, principal, task.run, Reasons(session, task.run), (), before
        )
        return task.run.run_id, page.items[0]


def name_tasks(
    backend: Backend, principal: Principal, run_id: str, aliases: Sequence[str]
) -> dict[str, view.TaskReport]:
    """By alias, and without their results."""
    principal.require(Capability.READ_SUMMARIES)
    blind, named = replace(principal, blind=True), Task.alias.in_(aliases)
    with backend.database.read() as session:
        run = find_to_mask(session, principal, run_id)
        all_of_them = Window(limit=len(aliases))
        page = _task_page(
            backend, session, blind, run, Reasons(session, run), (), all_of_them, named
        )
        return {task.alias: task for task in page.items}


def count_blocked(backend: Backend, principal: Principal, run_id: str) -> Counter[str]:
    with reading_run(backend, principal, run_id) as (session, run):
        return Counter(filter(None, map(Reasons(session, run).kind, tasks_of(session, run, IDLE))))


def list_events(
    backend: Backend, principal: Principal, run_id: str, window: Window
) -> Page[view.Event]:
    """A run's events are written under one lock, so their ids rise in the order of commit."""
    with reading_run(backend, principal, run_id) as (session, run):
        query = select(Event).where(Event.run_key == run.key, Event.id > window.after_number)
        return window.page(
            session.scalars(query.order_by(Event.id).limit(window.probe)).all(),
            lambda event: event.id,
            lambda events: event_views(session, principal, run, events),
        )


def latest_events(
    backend: Backend, principal: Principal, run_id: str, alias: str | None, window: Window
) -> Page[view.Event]:
    """Newest first; of one task, if it is named."""
    with reading_run(backend, principal, run_id) as (session, run):
        query = select(Event).filter_by(run_key=run.key)
        query = query.filter_by(alias=alias) if alias else query
        query = query.where(Event.id < window.after_number) if window.after else query
        return window.page(
            session.scalars(query.order_by(Event.id.desc()).limit(window.probe)).all(),
            lambda event: event.id,
            lambda events: event_views(session, principal, run, events),
        )


def list_patches(
    backend: Backend, principal: Principal, run_id: str, alias: str | None, window: Window
) -> Page[view.Patch]:
    """What the run's tasks landed, in the order in which it landed."""
    with reading_run(backend, principal, run_id, content=True) as (session, run):
        query = select(Patch, Task.alias, Task.commit).join(Task).where(Task.run_key == run.key)
        if alias is not None:
            query = query.where(Task.id == find_task(session, run, alias).id)
        query = query.where(Patch.id > window.after_number).order_by(Patch.id).limit(window.probe)
        return window.page(
            session.execute(query).all(),
            lambda row: row[0].id,
            lambda rows: [view.Patch(alias=a, commit=c or "", text=p.text) for p, a, c in rows],
        )


def _sees_content(session: Session, principal: Principal, run: Run) -> bool:
    return clearance.sees(session, principal, run) and principal.can(Capability.READ_CONTENT)


def _task_page(
    backend: Backend,
    session: Session,
    principal: Principal,
    run: Run,
    reasons: Reasons,
    statuses: Sequence[TaskStatus],
    window: Window,
    *where: ColumnElement[bool],
) -> Page[view.TaskReport]:
    cleared = clearance.sees(session, principal, run)
    content = cleared and principal.can(Capability.READ_CONTENT)
    query = select(Task).where(Task.run_key == run.key, Task.position > window.after_number, *where)
    if not dispatch_of(run.options).is_published and TaskStatus.PENDING in statuses:
        statuses = [*statuses, TaskStatus.QUEUED]
    quiet = quiet_for(session, run) > backend.settings.stall_after
    query = query.where(Task.status.in_(statuses)) if statuses else query
    query = query.options(undefer(Task.result), undefer(Task.findings)) if content else query

    def views(tasks: Sequence[Task]) -> list[view.TaskReport]:
        attempts = defaultdict[str, list[Attempt]](list)
        theirs = select(Attempt).where(Attempt.task_id.in_(t.id for t in tasks if t.attempts))
        for attempt in session.scalars(theirs.order_by(Attempt.number)):
            attempts[attempt.task_id].append(attempt)
        shown = [_task(task, attempts[task.id], reasons, content, quiet) for task in tasks]
        said = messages.shown(session, tasks if cleared else [], principal)
        for one in shown:
            one.messages = said[one.task_id]
        for one in shown if run.is_consult and not content else ():
            one.spend = NO_SPEND
        return shown

    tasks = session.scalars(query.order_by(Task.position).limit(window.probe)).all()
    return window.page(tasks, lambda task: task.position, views)


def _task(
    task: Task, attempts: list[Attempt], reasons: Reasons, content: bool, driver_quiet: bool
) -> view.TaskReport:
    model_is_done = task.harness is not None and task.status == TaskStatus.DONE
    return view.TaskReport(
        task_id=task.id,
        alias=task.alias,
        agent=task.spec.agent,
        wave=task.wave,
        status=shown_status(task),
        waiting_on=reasons.of(task),
        blocked_by=reasons.kind(task),
        decision_id=reasons.decision(task),
        blockers=reasons.blockers(task),
        depends_on=task.spec.depends_on,
        writes=task.writes,
        result=task.result if content else None,
        verdict=task.verdict,
        checked_commit=task.checked_commit if task.verdict else None,
        findings=task.findings if content else [],
        commit=task.commit,
        changed=bool(task.commit) if task.role == Role.IMPLEMENTER and task.run.source else None,
        stalled=any(attempt.stalled or (driver_quiet and attempt.deadline) for attempt in attempts),
        harness=task.harness,
        passes_done=attempts[-1].passes_done if attempts else 0,
        passes_total=brief(task.run.options, task.spec).passes,
        spend=spend_of(task, unknown=model_is_done and not (task.spent_usd or task.spent_tokens)),
        attempts=[_attempt(attempt, content) for attempt in attempts],
    )


def _attempt(attempt: Attempt, content: bool) -> view.AttemptReport:
    return view.AttemptReport(
        attempt_id=attempt.id,
        number=attempt.number,
        outcome=attempt.outcome,
        error=attempt.error if content else None,
        worker=attempt.worker,
        started_at=attempt.started_at,
        ended_at=attempt.ended_at,
        saved_ref=saved_ref(attempt),
        verdict=attempt.verdict,
    )
