"""How much work each queue has, and how many slots serve it."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, bindparam, func, select
from sqlalchemy.orm import Session

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.dispatch import MAY_START
from coordinator.features.status.workers import live_workers
from coordinator.paging import Window
from coordinator.store.database import clock
from coordinator.store.tables import Attempt, CoolDown, Job, JobKind, Run, Task
from wavelease.api import directing, lanes
from wavelease.api.report import Page, TaskStatus, WorkerReport

_UNTAKEN = timedelta(minutes=1)
_MOST_JOBS = 2_000
_HELD_UP = {JobKind.LAND: "landings", JobKind.DELIVER: "deliveries"}
_AWAITING_A_REMOTE = (
    select(Attempt.held_up_since, Run.run_id, Run.repository)
    .join_from(Attempt, Task)
    .join(Run)
    .where(Attempt.tenant == bindparam("tenant"), Attempt.deadline.is_not(None))
    .where(Attempt.held_up_since.is_not(None))
    .order_by(Attempt.held_up_since)
)


@dataclass
class Load:
    ready: int = 0
    """Tasks that wait only for a slot."""
    running: int = 0
    slots: int = 0


@dataclass(frozen=True)
class Queues:
    agents: dict[str, Load]
    jobs_due: int
    """Landings and the like, which the policy worker has yet to take."""
    oldest_job: datetime | None
    cool_downs: list[directing.CoolDown]


def list_queues(backend: Backend, principal: Principal) -> Queues:
    principal.require(Capability.READ_SUMMARIES)
    tenant = principal.tenant
    with backend.database.read() as session:
        now = clock(session)
        due = select(func.count(), func.min(Job.due_at)).where(
            Job.tenant == tenant, Job.due_at <= now
        )
        count, oldest = session.execute(due).one()
        return Queues(loads(session, tenant, now), count, oldest, cool_downs(session, tenant, now))


def list_workers(backend: Backend, principal: Principal, window: Window) -> Page[WorkerReport]:
    principal.require(Capability.READ_SUMMARIES)
    with backend.database.read() as session:
        workers = live_workers(session, principal.tenant, clock(session))
        live = select(Attempt.worker).where(Attempt.deadline.is_not(None))
        running = Counter(session.scalars(live.filter_by(tenant=principal.tenant)))
        views = [WorkerReport.model_validate(one, from_attributes=True) for one in workers]
    return window.slice([one.model_copy(update={"running": running[one.name]}) for one in views])


def cool_downs(session: Session, tenant: str, now: datetime) -> list[directing.CoolDown]:
    rows = session.scalars(select(CoolDown).where(CoolDown.tenant == tenant, CoolDown.until > now))
    return [directing.CoolDown(provider=row.provider, until=row.until) for row in rows]


def held_up(session: Session, tenant: str, now: datetime) -> list[directing.HeldUp]:
    """By cause, the oldest first. A remote's own words stay out: they may quote an agent's work."""
    late = Job.troubled_since.is_not(None) | (Job.due_at < now - _UNTAKEN)
    query = select(
        Job.kind, Job.subject, Job.troubled_since, Job.due_at, Run.run_id, Run.repository
    )
    query = query.outerjoin(Run, Run.key == Job.run_key).where(Job.tenant == tenant, late)
    rows = session.execute(query.order_by(Job.troubled_since, Job.due_at).limit(_MOST_JOBS))
    waits = []
    for kind, subject, since, due_at, run_id, repository in rows:
        reason = f"{_HELD_UP.get(kind, 'work')} on {repository or 'a run'} cannot go on"
        if since is None:
            reason = "no policy worker takes the work that is due"
        elif kind == JobKind.NOTIFY:
            reason = f"notifications do not reach the target {subject}"
        waits.append((reason, since or due_at, run_id))
    for since, run_id, repository in session.execute(_AWAITING_A_REMOTE, {"tenant": tenant}):
        waits.append((f"workers get no answer from {repository}", since or now, run_id))
    found = dict[str, directing.HeldUp]()
    for reason, since, run_id in waits:
        new = directing.HeldUp(reason=reason, since=since, jobs=0, run_ids=[])
        one = found.setdefault(reason, new)
        one.jobs += 1
        one.run_ids = list(dict.fromkeys(filter(None, [*one.run_ids, run_id])))[:5]
    return list(found.values())


def loads(session: Session, tenant: str, now: datetime) -> dict[str, Load]:
    """By queue, with its lanes together."""

    def counts(*which: ColumnElement[bool]) -> list[tuple[Load, int]]:
        query = select(Task.queue, func.count()).join(Run).group_by(Task.queue)
        rows = session.execute(query.where(Task.tenant == tenant, ~Run.hosted, *which))
        return [(found[lanes.parts(lane)[0]], number) for lane, number in rows]

    found = defaultdict[str, Load](Load)
    for load, number in counts(Task.status == TaskStatus.QUEUED, MAY_START):
        load.ready += number
    for load, number in counts(Task.status == TaskStatus.RUNNING):
        load.running += number
    for worker in live_workers(session, tenant, now):
        for queue in [] if worker.problem else worker.queues:
            found[queue].slots += worker.slots
    return dict(sorted(found.items()))
