"""Which agent workers are alive, and which queues they serve."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.store.tables import Worker
from wavelease.wire import PRESENCE_INTERVAL

PRESENT_FOR = timedelta(seconds=PRESENCE_INTERVAL * 3)


def live_workers(session: Session, tenant: str, now: datetime) -> Sequence[Worker]:
    query = select(Worker).where(Worker.tenant == tenant, Worker.seen_at > now - PRESENT_FOR)
    return session.scalars(query.where(Worker.slots > 0).order_by(Worker.name)).all()


def slots_by_queue(workers: Sequence[Worker]) -> Counter[str]:
    slots = Counter[str]()
    for worker in workers:
        if worker.problem is None:
            slots.update(dict.fromkeys(worker.queues, worker.slots))
    return slots
