"""Which runs, events and decisions are a product's, and the short form of each."""

from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import Session

from coordinator.access import clearance
from coordinator.access.principal import Principal
from coordinator.features.status import inbox
from coordinator.store.database import clock
from coordinator.store.tables import Decision, Event, Initiative, Product, Run
from wavelease.api.decisions import UNANSWERED
from wavelease.api.program import Item
from wavelease.base.text import headline


def runs(product: Product) -> ColumnElement[bool]:
    its = Run.repository.in_(product.repositories) | Run.initiative_key.in_(_initiatives(product))
    return (Run.tenant == product.tenant) & ~Run.is_consult & its


def events(product: Product) -> Select[Event]:
    of_runs = Event.run_key.in_(select(Run.key).where(runs(product)))
    return select(Event).where(of_runs | Event.initiative_key.in_(_initiatives(product)))


def decisions(session: Session, reader: Principal, product: Product, most: int) -> list[Item]:
    """Those that are unanswered, each with the command by which a person answers it."""
    of_runs = Decision.run_key.in_(select(Run.key).where(runs(product)))
    query = select(Decision).where(of_runs | Decision.initiative_key.in_(_initiatives(product)))
    query = query.where(Decision.status.in_(UNANSWERED)).order_by(Decision.created_at.desc())
    now = clock(session)
    found = (inbox.view(session, one, reader, now) for one in session.scalars(query.limit(most)))
    return [
        {
            "decision_id": one.decision_id,
            "class": one.class_,
            "run_id": one.run_id,
            "question": headline(one.question, 300),
            "command": one.command,
        }
        for one in found
    ]


def event_item(session: Session, reader: Principal, event: Event) -> Item:
    run = session.get(Run, event.run_key) if event.run_key else None
    about = run or session.get_one(Initiative, event.initiative_key)
    words = event.message if clearance.sees(session, reader, about) else clearance.MASKED
    place: Item = {"run_id": about.run_id} if isinstance(about, Run) else {"initiative": about.name}
    when = event.at.isoformat(timespec="seconds")
    return place | {
        "at": when,
        "kind": event.kind,
        "task": event.alias,
        "message": headline(words, 200),
    }


def _initiatives(product: Product) -> Select[str]:
    return select(Initiative.key).filter_by(tenant=product.tenant, product=product.name)
