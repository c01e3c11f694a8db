"""Agent workers announce themselves here."""

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core import dispatch
from coordinator.engine.core.backend import Backend
from coordinator.store.database import clock, insert_if_absent
from coordinator.store.tables import Worker
from wavelease.api import lanes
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
