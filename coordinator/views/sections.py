"""Which of the board's sections a tenant has ever used."""

from typing import Any

from sqlalchemy import ColumnElement, exists, select

from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.store.tables import (
    Delivery,
    Entry,
    File,
    Initiative,
    LoggedSession,
    PastAttempt,
    Product,
    Record,
    Run,
    Trigger,
)

_SIGNS: dict[str, dict[Any, list[ColumnElement[bool]]]] = {
    "queue": {Delivery: [Delivery.queued_at.is_not(None)]},
    "triggers": {Trigger: [~Trigger.is_removed]},
    "spend": {
        Run: [(Run.spent_usd > 0) | (Run.spent_tokens > 0)],
        PastAttempt: [(PastAttempt.spent_usd > 0) | (PastAttempt.spent_tokens > 0)],
    },
    "initiatives": {Initiative: [], Product: []},
    "telemetry": {LoggedSession: [], Record: [], File: []},
    "knowledge": {Entry: []},
}


def used(backend: Backend, principal: Principal) -> set[str]:
    signs = [
        (section, exists().where(table.tenant == principal.tenant, *conditions))
        for section, tables in _SIGNS.items()
        for table, conditions in tables.items()
    ]
    with backend.database.read() as session:
        found = session.execute(select(*(sign for _, sign in signs))).one()
    return {section for (section, _), is_there in zip(signs, found, strict=True) if is_there}
