"""The coordinator's side of a trigger's job: what is due, what to look at, and when to go on."""

import random
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import delete, exists, func, select

from coordinator.engine.core import jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.features.triggers import brakes, records, schedule
from coordinator.features.triggers.firing import Cause
from coordinator.store.tables import Delivery, Firing, JobKind, Label, Run, Trigger
from wavelease.api.triggers import TriggerKind
from wavelease.base.text import cut, storable

# However many triggers watch a forge, their looks together stay this far apart on average.
_BETWEEN_LOOKS = 1.2
_AT_REST = timedelta(days=1)
# A webhook's sender may try again for days.
_LAST_REPEAT = timedelta(days=7)


@dataclass(frozen=True)
class Due:
    kind: TriggerKind
    repo: str
    watches: str
    is_paused: bool
    unstarted: list[str]
    """Firings that a crash has left without their run."""
    time: Cause | None


def begin(backend: Backend, job: jobs.Taken) -> Due:
    with records.changing(backend, jobs.POLICY_WORKER, job.tenant, job.subject) as (
        change,
        trigger,
    ):
        is_paused, time = brakes.apply(change, trigger) is None, None
        if (at := trigger.next_at) and at <= change.now:
            time = Cause(f"at {at.isoformat()}", f"its time, {at:%Y-%m-%d %H:%M} UTC")
        unstarted = change.session.scalars(
            select(Firing.id).filter_by(trigger_id=trigger.id, outcome=None)
        )
        return Due(
            trigger.kind,
            trigger.repo or "",
            trigger.watches or "",
            is_paused,
            list(unstarted),
            time,
        )


def end(
    backend: Backend, job: jobs.Taken, due: Due, trouble: str | None, for_good: bool = False
) -> None:
    with records.changing(backend, jobs.POLICY_WORKER, job.tenant, job.subject) as (
        change,
        trigger,
    ):
        if not jobs.done(change.session, job):
            return
        is_of_use = (Firing.trigger_id == trigger.id) & (
            Firing.is_followed | Firing.outcome.is_(None)
        )
        if trigger.is_removed and (
            for_good or not change.session.scalar(select(exists().where(is_of_use)))
        ):
            return
        trigger.trouble = trouble and cut(storable(trouble), 1_000)
        if trouble and for_good:
            records.pause(change, trigger, trouble)
        has_passed = due.time and trigger.next_at and trigger.next_at <= change.now
        if has_passed and trigger.watches and trigger.tz:
            # However many times an outage has missed, they have now fired once.
            trigger.next_at = schedule.next_time(
                trigger.watches, trigger.tz, change.now, trigger.next_at
            )
        if trigger.kind not in records.WATCHING:  # Their old causes are never seen again.
            _forget_old_firings(change, trigger)
        change.add_job(
            JobKind.TRIGGER, trigger.id, None, f"trigger={trigger.name}", _next_job(change, trigger)
        )


def sort_out(
    backend: Backend, job: jobs.Taken, keys: list[str], gone: str
) -> tuple[set[str], set[str]]:
    """Of the causes that hold now: those that are new, and those that wait.

    Any other that was waiting is skipped, because of `gone`.
    """
    with backend.database.read() as session:
        if (trigger := session.get(Trigger, job.subject)) is None:
            return set(), set()
        seen = records.seen_by(trigger).with_only_columns(Firing.key)
        new = set(keys).difference(session.scalars(seen.where(Firing.key.in_(keys))))
        waiting = set(session.scalars(seen.where(Firing.outcome == records.WAITING)))
    if waiting.difference(keys):
        with records.changing(backend, jobs.POLICY_WORKER, job.tenant, job.subject) as (change, _):
            records.give_up_waiting(change.session, job.subject, keys, gone)
    return new, waiting.intersection(keys)


def run_that_made(backend: Backend, job: jobs.Taken, commit: str) -> str | None:
    """If a trigger started it."""
    merged = exists().where(Delivery.run_key == Run.key, Delivery.merged_commit == commit)
    repository = select(Trigger.repository).filter_by(id=job.subject).scalar_subquery()
    query = (
        select(Run.run_id).join(Label).where(Label.name == "trigger", (Run.head == commit) | merged)
    )
    with backend.database.read() as session:
        return session.scalar(
            query.where(Run.tenant == job.tenant, Run.repository == repository).limit(1)
        )


def _forget_old_firings(change: Change, trigger: Trigger) -> None:
    long_ago = change.now - max(timedelta(seconds=change.settings.retention), _LAST_REPEAT)
    its = select(Firing.id).filter_by(trigger_id=trigger.id).order_by(Firing.at.desc())
    unshown = Firing.id.in_(its.offset(records.FIRINGS_SHOWN))
    change.session.execute(delete(Firing).where(unshown, Firing.at < long_ago))


def _next_job(change: Change, trigger: Trigger) -> datetime:
    starting = exists().where(Firing.trigger_id == trigger.id, Firing.outcome.is_(None))
    if trigger.kind in records.WATCHING:
        watching = select(func.count()).where(
            Trigger.tenant == trigger.tenant,
            Trigger.kind.in_(records.WATCHING),
            ~Trigger.is_removed,
        )
        pause = max(
            change.settings.delivery_poll, (change.session.scalar(watching) or 0) * _BETWEEN_LOOKS
        )
        return change.now + timedelta(seconds=pause * random.uniform(0.8, 1))
    if change.session.scalar(select(starting)):
        return change.now + timedelta(seconds=change.settings.lost_after)
    return trigger.next_at or change.now + _AT_REST
