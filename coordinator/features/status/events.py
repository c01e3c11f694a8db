"""Shows events, as far as their reader is cleared."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from coordinator.access import clearance
from coordinator.access.principal import Principal
from coordinator.store.tables import Event, Initiative, Run
from wavelease.api import report as view


def event_views(
    session: Session, reader: Principal, about: Run | Initiative, events: Sequence[Event]
) -> list[view.Event]:
    shown = clearance.sees(session, reader, about)
    return [event_view(event, shown) for event in events]


def event_view(event: Event, shown: bool) -> view.Event:
    return view.Event(
        event_id=event.id,
        at=event.at,
        kind=event.kind,
        actor=event.actor,
        task=event.alias,
        message=event.message if shown else clearance.MASKED,
        masked=not shown,
    )
