"""Waits for the next thing in a product that its coordinator should tell its user."""

import asyncio
import time
from datetime import timedelta

from anyio.to_thread import run_sync
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.features.initiatives import lessons
from coordinator.features.program import owning, scope
from coordinator.store.database import clock
from coordinator.store.tables import Decision, Delivery, Event, Product, Run
from coordinator.store.tables.deliveries import HAS_OPEN_PULL
from wavelease.api.program import News, NewsRequest, ProductOwnRequest

WORTH_TELLING = (
    *("decision.raised", "decision.overdue", "decision.void", "task.stalled"),
    *("run.completed", "run.failed", "run.cancelled"),
    *("delivery.ready", "delivery.merged", "delivery.delivered", "delivery.closed"),
    *("initiative.approved", "initiative.rejected", "initiative.paused", "backlog.commented"),
)
_POLL = 1.0
_MOST = 30
# Runs in different scopes commit out of the order of their events' ids, but never as late as this.
_SETTLED = timedelta(minutes=1)


async def wait(backend: Backend, principal: Principal, name: str, request: NewsRequest) -> News:
    """Each event is told once, and waiting renews the lease."""
    deadline = time.monotonic() + request.timeout_seconds
    while True:
        news = await run_sync(_take, backend, principal, name, request.session)
        if news.events or news.is_idle or time.monotonic() >= deadline:
            return news
        await asyncio.sleep(min(_POLL, deadline - time.monotonic()))


def _take(backend: Backend, principal: Principal, name: str, session_id: str) -> News:
    asked = ProductOwnRequest(session=session_id)
    with owning.owned(backend, principal, name, asked) as (session, product):
        floor, *heard = product.told or [0]
        later = scope.events(product).where(Event.id > floor, Event.kind.in_(WORTH_TELLING))
        found = session.scalars(later.order_by(Event.id).limit(len(heard) + _MOST)).all()
        old = clock(session) - _SETTLED
        floor = max((event.id for event in found if event.at < old), default=floor)
        product.told = [floor, *(event.id for event in found if event.id > floor)]
        waiting = scope.decisions(session, principal, product, most=200)

        def is_about(event: Event, decision_id: object) -> bool:
            return event.message.startswith(f"{decision_id} ")

        def is_news(event: Event) -> bool:
            """Not what the coordinator did itself, nor a decision that is closed already."""
            if event.kind in ("decision.raised", "decision.overdue"):
                return any(is_about(event, one["decision_id"]) for one in waiting)
            return event.actor != principal.actor or event.kind == "run.completed"

        new = [event for event in found if event.id not in heard and is_news(event)]
        is_full = len(found) == len(heard) + _MOST
        asks_for_lessons = select(Decision.id).filter_by(
            tenant=product.tenant, kind=lessons.KIND.name
        )
        holding = {one["decision_id"] for one in waiting} - set(session.scalars(asks_for_lessons))
        is_at_work = session.scalar(
            select(exists().where(scope.runs(product), Run.status.in_(OPEN_RUN)))
        )
        return News(
            events=[scope.event_item(session, principal, event) for event in new],
            decisions=[d for d in waiting if any(is_about(e, d["decision_id"]) for e in new)],
            is_idle=not (is_full or is_at_work or holding or _has_more_to_come(session, product)),
        )


def _has_more_to_come(session: Session, product: Product) -> bool:
    """An answer that has yet to take effect, or a pull request that people may merge."""
    unapplied = exists().where(Decision.tenant == product.tenant, Decision.closed_at.is_not(None))
    pulls = exists().where(Delivery.run_key == Run.key, scope.runs(product), HAS_OPEN_PULL)
    return bool(session.scalar(select(unapplied.where(~Decision.applied) | pulls)))
