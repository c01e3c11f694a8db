"""Agent workers announce themselves here."""

from sqlalchemy import delete, select

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core import dispatch
from coordinator.engine.core.backend import Backend
from coordinator.engine.lifecycle import endings
from coordinator.engine.lifecycle.transaction import changing_attempt
from coordinator.engine.rules.states import dispatch_of
from coordinator.store.database import clock, insert_if_absent
from coordinator.store.tables import Attempt, Worker
from wavelease.api import lanes
from wavelease.api.wire import PROTOCOL, Predecessor, Presence, Welcome


def announce(backend: Backend, principal: Principal, presence: Presence) -> Welcome:
    principal.require(Capability.WORK)
    tenant = principal.tenant
    if presence.replaces:
        _bury(backend, principal, presence.replaces)
    with backend.database.write() as session:
        now = clock(session)
        told = {name: value for name, value in presence if name in Worker.__table__.columns}
        values = {**told, "tenant": tenant, "seen_at": now}
        values["lanes"] = lanes.served(presence.queues, presence.harnesses)
        insert_if_absent(session, Worker, **values)
        worker = session.merge(Worker(**values))
        messages = dispatch.fill(session, tenant, worker.lanes, now)
    dispatch.publish(backend, messages)
    return Welcome(tenant=tenant, protocol=PROTOCOL)


def _bury(backend: Backend, principal: Principal, dead: Predecessor) -> None:
    """Its attempts need not wait for their deadlines."""
    actor, tenant = principal.actor, principal.tenant
    its_own = select(Attempt.id).filter_by(tenant=tenant, worker=dead.name)
    with backend.database.write() as session:
        session.execute(delete(Worker).filter_by(tenant=tenant, name=dead.name))
        running = session.scalars(its_own.where(Attempt.deadline.is_not(None))).all()
    for id_ in running:
        with changing_attempt(backend, actor, tenant, id_) as (change, attempt):
            if attempt.deadline and dispatch_of(attempt.task.run.options).is_published:
                endings.lose(change, attempt, dead.fate)
