"""Which agent workers are alive, and which queues they serve."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from coordinator.store.tables import Worker
from wavelease.api import lanes
from wavelease.api.wire import PRESENCE_INTERVAL
from wavelease.base.text import listed

PRESENT_FOR = timedelta(seconds=PRESENCE_INTERVAL * 3)
_FIT = (
    select(Worker.lanes, Worker.slots)
    .filter_by(tenant=bindparam("tenant"), problem=None)
    .where(Worker.seen_at > bindparam("since"))
)


def live_workers(session: Session, tenant: str, now: datetime) -> Sequence[Worker]:
    query = select(Worker).where(Worker.tenant == tenant, Worker.seen_at > now - PRESENT_FOR)
    return session.scalars(query.where(Worker.slots > 0).order_by(Worker.name)).all()


def slots_by_queue(session: Session, tenant: str, now: datetime) -> Counter[str]:
    slots = Counter[str]()
    which = {"tenant": tenant, "since": now - PRESENT_FOR}
    for served, number in session.connection().execute(_FIT, which):
        slots.update(dict.fromkeys(served, number))
    return slots


def why_unserved(workers: Sequence[Worker], lane: str) -> str:
    queue, harness = lanes.parts(lane)
    there = [worker for worker in workers if queue in worker.queues]
    if not harness or all(worker.problem for worker in there):
        unfit = [f"{worker.name}: {worker.problem}" for worker in there]
        return f"no worker serves queue {queue}" + (f" ({listed(unfit, 3)})" if unfit else "")
    any_will_do = harness == lanes.ANY_HARNESS
    problems = dict.fromkeys(
        one.problem
        for worker in there
        for one in worker.harnesses
        if one.problem and (any_will_do or one.name == harness)
    )
    wanted = "a harness" if any_will_do else f"the harness {harness}"
    because = f" ({'; '.join(list(problems)[:3])})" if problems else ""
    return f"no worker on queue {queue} has {wanted}{because}"
