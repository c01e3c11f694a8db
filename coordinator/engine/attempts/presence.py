"""Agent workers announce themselves here."""

from collections import Counter

from sqlalchemy import select

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core import dispatch, fleet
from coordinator.engine.core.backend import Backend
from coordinator.paging import Window
from coordinator.store.database import clock, insert_if_absent
from coordinator.store.tables import Attempt, Worker
from wavelease.api import lanes
from wavelease.api.report import Page, WorkerReport
from wavelease.api.wire import Presence, Welcome


def announce(backend: Backend, principal: Principal, presence: Presence) -> Welcome:
    principal.require(Capability.WORK)
    tenant = principal.tenant
    with backend.database.write() as session:
        now = clock(session)
        values = {**dict(presence), "tenant": tenant, "seen_at": now}
        values["lanes"] = lanes.served(presence.queues, presence.harnesses)
        insert_if_absent(session, Worker, **values)
        worker = session.merge(Worker(**values))
        messages = dispatch.fill(session, tenant, worker.lanes, now)
    dispatch.publish(backend, messages)
    return Welcome(tenant=tenant)


def list_workers(backend: Backend, principal: Principal, window: Window) -> Page[WorkerReport]:
    principal.require(Capability.READ_SUMMARIES)
    with backend.database.read() as session:
        workers = fleet.live_workers(session, principal.tenant, clock(session))
        live = select(Attempt.worker).where(Attempt.deadline.is_not(None))
        running = Counter(session.scalars(live.filter_by(tenant=principal.tenant)))
        views = [WorkerReport.model_validate(one, from_attributes=True) for one in workers]
    return window.slice([one.model_copy(update={"running": running[one.name]}) for one in views])
