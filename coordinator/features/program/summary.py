"""All that a coordinator needs to take a product up again, within a number of characters."""

import json
from typing import Annotated

from pydantic import Field
from sqlalchemy import ColumnElement, func, or_, select
from sqlalchemy.orm import Session

from coordinator.access import clearance
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.features import products
from coordinator.features.initiatives import summaries as initiatives
from coordinator.features.knowledge import access, search
from coordinator.features.program import news, owning, scope
from coordinator.features.status.leases import leases_where
from coordinator.features.status.summaries import summarise
from coordinator.store.database import clock
from coordinator.store.tables import Delivery, Entry, Event, Initiative, Lease, Product, Run
from coordinator.store.tables.deliveries import HAS_OPEN_PULL
from wavelease.api import wording
from wavelease.api.initiatives import InitiativeStatus
from wavelease.api.knowledge import Standing
from wavelease.api.program import Item, ProductSummary
from wavelease.base.text import headline, listed

Size = Annotated[int, Field(ge=1_000, le=100_000)]
_READ = 50
_LATEST = 15


def summary(
    backend: Backend, principal: Principal, name: str, max_characters: Size
) -> ProductSummary:
    principal.require(Capability.READ_SUMMARIES)
    with backend.database.read() as session:
        product = products.find(session, principal.tenant, name)

        def runs(condition: ColumnElement[bool], most: int = _READ) -> list[Item]:
            query = select(Run).outerjoin(Delivery, Delivery.run_key == Run.key)
            query = query.where(scope.runs(product), condition).order_by(Run.created_at.desc())
            return [
                _run(backend, session, principal, run) for run in session.scalars(query.limit(most))
            ]

        told = scope.events(product).where(Event.kind.in_(news.WORTH_TELLING))
        latest = session.scalars(told.order_by(Event.id.desc()).limit(_LATEST)).all()
        held = Lease.run_key.in_(select(Run.key).where(scope.runs(product)))
        active = _initiatives(session, principal, product)
        whole = ProductSummary(
            **dict(owning.shown(product, clock(session))),
            repositories=products.locations_of(product),
            initiatives=active,
            decisions=scope.decisions(session, principal, product, _READ),
            runs=runs(Run.status.in_(OPEN_RUN)),
            pull_requests=runs(HAS_OPEN_PULL & Run.status.not_in(OPEN_RUN)),
            merged=runs(Delivery.merged_commit.is_not(None), _LATEST),
            leases=[
                {"run_id": x.run_id, "task": x.task, "state": x.state, "paths": listed(x.paths, 5)}
                for x in leases_where(session, held)[:_READ]
            ],
            events=[scope.event_item(session, principal, event) for event in latest],
            knowledge=_knowledge(session, principal, product, active),
        )
        still_open = select(func.count()).where(scope.runs(product), Run.status.in_(OPEN_RUN))
        if unread := (session.scalar(still_open) or 0) - len(whole.runs):
            whole.left_out["runs"] = unread
    return _within(whole, max_characters)


def _run(backend: Backend, session: Session, reader: Principal, run: Run) -> Item:
    one = summarise(backend, session, run, reader)
    item: Item = {
        "run_id": one.run_id,
        "goal": headline(one.goal),
        "initiative": one.initiative,
        "repo": one.repo,
        "state": f"{wording.state(one)}: {wording.tally(one)}",
        "delivery": wording.stage(one.delivery) if one.delivery else None,
        "pull_request": one.pull_request,
    }
    return {name: value for name, value in item.items() if value}


def _initiatives(session: Session, reader: Principal, product: Product) -> list[Item]:
    query = select(Initiative).filter_by(
        tenant=product.tenant, product=product.name, archived=False
    )
    query = query.where(Initiative.status != InitiativeStatus.COMPLETED)
    found, now = (
        session.scalars(query.order_by(Initiative.created_at.desc()).limit(_READ)),
        clock(session),
    )
    return [
        {
            "initiative_id": one.name,
            "goal": headline(
                (shown := initiatives.of(session, reader, one, now)).charter.goal, 200
            ),
            "state": wording.standing(shown),
            "unfinished": listed(initiatives.unfinished(session, one), 4),
        }
        for one in found.all()
    ]


def _knowledge(
    session: Session, principal: Principal, product: Product, active: list[Item]
) -> list[Item]:
    """What matches the active goals, and then the latest that is about the product itself."""
    if not principal.can(Capability.LEARN):
        return []
    its = or_(Entry.product == product.name, Entry.repository.in_(product.repositories))
    anywhere = Entry.product.is_(None) & Entry.repository.is_(None)
    seen = access.Reader(principal, None).entries(session).where(Entry.standing == Standing.ACTIVE)
    goals = " ".join(str(one["goal"]) for one in active if one["goal"] != clearance.MASKED)
    matching = session.scalars(
        search.best(session, seen.where(its | anywhere), goals).limit(10)
    ).all()
    latest = session.scalars(seen.where(its).order_by(Entry.id.desc()).limit(10)).all()
    for entry in (found := list(dict.fromkeys([*matching, *latest]))):
        clearance.note(session, principal, entry.level, f"entry {entry.id}", masked=False)
    return [
        {"entry_id": e.id, "title": headline(e.title), "begins": headline(e.body, 200)}
        for e in found
    ]


def _within(whole: ProductSummary, most: int) -> ProductSummary:
    """The longest list gives up its last item. Decisions count for a quarter of their length."""
    lists = {name: value for name, value in whole if isinstance(value, list)}

    def size(value: object) -> int:
        return len(json.dumps(value, ensure_ascii=False))

    while size(whole.model_dump(mode="json")) > most and any(lists.values()):
        name = max(
            filter(lists.get, lists), key=lambda n: size(lists[n]) / (4 if n == "decisions" else 1)
        )
        lists[name].pop()
        whole.left_out[name] = whole.left_out.get(name, 0) + 1
    return whole
