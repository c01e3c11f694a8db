"""The frame around every change to an initiative, its backlog and its actions."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import select

from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.lifecycle.transaction import changing, scope_id
from coordinator.features.initiatives import members
from coordinator.store.tables import Initiative, Scope


@contextmanager
def changing_initiative(
    backend: Backend, principal: Principal, name: str
) -> Iterator[tuple[Change, Initiative]]:
    scope = Scope.id == scope_id(principal.tenant, scope_name(name))
    with changing(backend, principal.actor, scope, members.no_such(name)) as change:
        # Waits for a run that is just joining it. See `holds.require_room_for_work`.
        its_row = select(Initiative).filter_by(scope_id=change.scope.id)
        change.session.execute(its_row.with_for_update(key_share=True))
        yield change, members.find(change.session, principal, name)


def scope_name(name: str) -> str:
    return f"initiative {name}"
