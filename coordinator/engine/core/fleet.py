"""Which agent workers are alive, and which queues they serve."""

from collections import Counter
from datetime import datetime, timedelta

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from coordinator.store.tables import Worker
from wavelease.api.wire import PRESENCE_INTERVAL

PRESENT_FOR = timedelta(seconds=PRESENCE_INTERVAL * 3)
_FIT = (
    select(Worker.lanes, Worker.slots)
    .filter_by(tenant=bindparam("tenant"), problem=None)
    .where(Worker.seen_at > bindparam("since"))
)


def slots_by_queue(session: Session, tenant: str, now: datetime) -> Counter[str]:
    slots = Counter[str]()
    which = {"tenant": tenant, "since": now - PRESENT_FOR}
    for served, number in session.connection().execute(_FIT, which):
        slots.update(dict.fromkeys(served, number))
    return slots
