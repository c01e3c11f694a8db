"""A tenant's whole event log, across its runs."""

from dataclasses import replace
from datetime import timedelta

from sqlalchemy import select

from coordinator.access import clearance
from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.status.events import event_view
from coordinator.paging import Window
from coordinator.store.database import clock
from coordinator.store.tables import Event, Initiative, PastRun, Run
from wavelease.api.report import AuditEvent, Page
from wavelease.base.durations import parse_duration
from wavelease.plan.fields import Duration


def list_events(
    backend: Backend,
    principal: Principal,
    tenant: str | None,
    since: Duration | None,
    window: Window,
) -> Page[AuditEvent]:
    tenant = principal.administered(tenant)
    query = select(Event, Run, PastRun, Initiative).outerjoin(Run, Run.key == Event.run_key)
    query = query.outerjoin(PastRun, PastRun.key == Event.past_run_key)
    query = query.outerjoin(Initiative, Initiative.key == Event.initiative_key)
    reader = replace(principal, tenant=tenant)
    query = query.where(Event.tenant == tenant, Event.id > window.after_number)
    with backend.database.read(tenant) as session:
        if since:
            first = clock(session) - timedelta(seconds=parse_duration(since))
            query = query.where(Event.at >= first)
        return window.page(
            session.execute(query.order_by(Event.id).limit(window.probe)).all(),
            lambda row: row[0].id,
            lambda rows: [
                AuditEvent(
                    **dict(event_view(event, clearance.sees(session, reader, run or initiative))),
                    tenant=tenant,
                    run_id=run.run_id if run else None,
                )
                for event, present, past, initiative in rows
                for run in [present or past]
            ],
        )
