"""Shows initiatives, and works out what they have left to do."""

from collections.abc import Mapping
from datetime import datetime

from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import Session

from coordinator.access import clearance
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.features.initiatives import backlog, members
from coordinator.features.status import inbox
from coordinator.features.status.events import event_views
from coordinator.features.status.leases import leases_where
from coordinator.features.status.summaries import summarise
from coordinator.paging import Window
from coordinator.store.database import clock
from coordinator.store.tables import Delivery, Event, Initiative, Lease, Run, StagedAction, Task
from coordinator.store.tables.deliveries import HAS_OPEN_PULL
from wavelease.api import initiatives as view
from wavelease.api import report
from wavelease.api.actions import PENDING, TaskNumber, alias_of
from wavelease.api.delivery import Stage
from wavelease.api.report import Page, RunStatus, TaskStatus


def _delivering(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    return Run.key.in_(select(Delivery.run_key).where(condition))


_OPEN = Run.status.in_(OPEN_RUN)
_HAS_OPEN_PULL = _delivering(HAS_OPEN_PULL)
_UNDEPLOYED = _delivering(Delivery.stage == Stage.MERGED)
_FAILED_TASKS = select(Task.run_key).filter_by(status=TaskStatus.FAILED, waived=False)
_HAS_FAILED = (Run.status == RunStatus.FAILED) | Run.key.in_(_FAILED_TASKS)


def list_initiatives(
    backend: Backend, principal: Principal, archived: bool, window: Window
) -> Page[view.Initiative]:
    """Newest first. With `archived`, those too."""
    principal.require(Capability.READ_SUMMARIES)
    query = select(Initiative).filter_by(tenant=principal.tenant)
    query = query if archived else query.filter_by(archived=False)
    with backend.database.read() as session:
        now, found = clock(session), session.scalars(query.order_by(Initiative.created_at.desc()))
        return window.slice([of(session, principal, initiative, now) for initiative in found])


def summary(backend: Backend, principal: Principal, name: str) -> view.InitiativeSummary:
    principal.require(Capability.READ_SUMMARIES)
    with backend.database.read() as session:
        initiative = members.find_to_mask(session, principal.tenant, name)

        def runs(condition: ColumnElement[bool]) -> list[report.RunSummary]:
            found = _runs(session, initiative, condition)
            return [summarise(backend, session, run, principal) for run in found]

        return view.InitiativeSummary(
            **dict(of(session, principal, initiative, clock(session))),
            runs=runs(_OPEN),
            decisions=inbox.listed(
                session, principal, inbox.by_urgency(session, principal, initiative=name)
            ),
            leases=leases_where(session, Lease.run.has(initiative_key=initiative.key)),
            pull_requests=runs(_HAS_OPEN_PULL),
            undeployed=runs(_UNDEPLOYED),
            unfinished=unfinished(session, initiative),
        )


def list_events(
    backend: Backend,
    principal: Principal,
    name: str,
    window: Window,
    task: TaskNumber | None = None,
) -> Page[report.Event]:
    """What has happened to the initiative itself, or to one task of its backlog, oldest first."""
    principal.require(Capability.READ_SUMMARIES)
    with backend.database.read() as session:
        initiative = members.find_to_mask(session, principal.tenant, name)
        query = _events_of(initiative, task)
        query = query.where(Event.id > window.after_number)
        return window.page(
            session.scalars(query.order_by(Event.id).limit(window.probe)).all(),
            lambda event: event.id,
            lambda events: event_views(session, principal, initiative, events),
        )


def latest_events(
    backend: Backend, principal: Principal, name: str, task: int | None, window: Window
) -> Page[report.Event]:
    """As `list_events`, but the newest first."""
    principal.require(Capability.READ_SUMMARIES)
    with backend.database.read() as session:
        initiative = members.find_to_mask(session, principal.tenant, name)
        query = _events_of(initiative, task)
        query = query.where(Event.id < window.after_number) if window.after else query
        return window.page(
            session.scalars(query.order_by(Event.id.desc()).limit(window.probe)).all(),
            lambda event: event.id,
            lambda events: event_views(session, principal, initiative, events),
        )


def is_meant(backend: Backend, principal: Principal, name: str) -> bool:
    """For an id that may be a run's or an initiative's. A run comes first."""
    with backend.database.read() as session:
        run = select(Run.key).filter_by(tenant=principal.tenant, run_id=name)
        initiative = select(Initiative.key).filter_by(tenant=principal.tenant, name=name)
        return bool(session.scalar(initiative)) and not session.scalar(run)


def under_way(session: Session, initiative: Initiative) -> list[str]:
    kinds = {"is open": _OPEN, "has an open pull request": ~_OPEN & _HAS_OPEN_PULL}
    waiting = select(StagedAction.id).filter_by(initiative_key=initiative.key)
    pending = session.scalars(waiting.where(StagedAction.status.in_(PENDING)))
    return _in_words(session, initiative, kinds) + [f"action {id_} is pending" for id_ in pending]


def unfinished(session: Session, initiative: Initiative) -> list[str]:
    kinds = {
        "is merged, but not deployed and verified": _UNDEPLOYED,
        "has failed, and is not deferred": _HAS_FAILED & Run.deferred.is_(None) & ~_UNDEPLOYED,
    }
    ended = {words: ~_OPEN & condition for words, condition in kinds.items()}
    left = (
        f"task {one.number} is in the backlog" for one in backlog.open_tasks(session, initiative)
    )
    return [*under_way(session, initiative), *_in_words(session, initiative, ended), *left]


def of(
    session: Session, reader: Principal, initiative: Initiative, now: datetime
) -> view.Initiative:
    owner, shown = members.owner_of(initiative, now), clearance.sees(session, reader, initiative)
    return view.Initiative(
        initiative_id=initiative.name,
        product=initiative.product,
        status=initiative.status,
        archived=initiative.archived,
        level=initiative.level,
        masked=not shown,
        confirmation=initiative.confirmation,
        charter=initiative.charter if shown else view.Charter(goal=clearance.MASKED),
        charter_version=initiative.charter_version,
        approved_by=initiative.approved_by,
        rejected_by=initiative.rejected_by,
        approval=initiative.approval_id,
        members=initiative.members,
        capacity=initiative.capacity,
        owner=owner,
        owner_until=initiative.owner_until if owner else None,
        created_at=initiative.created_at,
    )


def _in_words(
    session: Session, initiative: Initiative, kinds: Mapping[str, ColumnElement[bool]]
) -> list[str]:
    return [
        f"run {run.run_id} {words}"
        for words, condition in kinds.items()
        for run in _runs(session, initiative, condition)
    ]


def _runs(session: Session, initiative: Initiative, condition: ColumnElement[bool]) -> list[Run]:
    query = select(Run).where(Run.initiative_key == initiative.key, ~Run.is_consult, condition)
    return list(session.scalars(query.order_by(Run.created_at)))


def _events_of(initiative: Initiative, task: int | None) -> Select[Event]:
    query = select(Event).filter_by(initiative_key=initiative.key)
    return query.filter_by(alias=alias_of(task)) if task else query
