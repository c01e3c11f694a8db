"""The agent workers that are alive, and why none of them serves a lane."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.engine.core.fleet import PRESENT_FOR
from coordinator.store.tables import Worker
from wavelease.api import lanes
from wavelease.base.text import listed


def live_workers(session: Session, tenant: str, now: datetime) -> Sequence[Worker]:
    query = select(Worker).where(Worker.tenant == tenant, Worker.seen_at > now - PRESENT_FOR)
    return session.scalars(query.where(Worker.slots > 0).order_by(Worker.name)).all()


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
