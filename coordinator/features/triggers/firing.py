"""Fires a trigger for one cause: claim a firing, submit its run, record that. Safe to repeat."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from sqlalchemy import select

from coordinator.access import tokens
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.features.runs import submit
from coordinator.features.triggers import brakes, plans, records
from coordinator.store.columns import new_id
from coordinator.store.tables import Firing, Trigger
from wavelease.base.text import cut, storable
from wavelease.errors import WaveleaseError
from wavelease.git.git import GitError
from wavelease.plan import loader, placeholders


@dataclass(frozen=True)
class Cause:
    key: str
    """The same each time that this very cause is seen."""
    words: str
    inputs: Mapping[str, str] = field(default_factory=dict)
    issue: int | None = None
    unfit: str | None = None
    """Why it is to be skipped."""
    is_followed: bool = False
    can_wait: bool = False
    """It is offered again at each look, for as long as it holds."""
    is_asked: bool = False
    """Its caller hears of a skip and may ask again, so a skip does not use the key up."""


def fire(backend: Backend, actor: str, tenant: str, trigger_id: str, cause: Cause) -> Firing | None:
    """None if the trigger is paused."""
    with records.changing(backend, actor, tenant, trigger_id) as (change, trigger):
        firing = change.session.scalar(records.seen_by(trigger).where(Firing.key == cause.key))
        if firing is None or firing.outcome == records.WAITING:
            firing = _claim(change, trigger, cause, firing)
    return (
        start(backend, actor, tenant, firing.trigger_id, firing.id)
        if firing and not firing.outcome
        else firing
    )


def start(backend: Backend, actor: str, tenant: str, trigger_id: str, firing_id: str) -> Firing:
    """Raises for trouble that may pass. The trigger's job then tries again."""
    with backend.database.read() as session:
        text = session.scalar(select(Firing.plan).filter_by(id=firing_id))
        token_hash = session.scalar(select(Trigger.token_hash).filter_by(id=trigger_id)) or ""
    why = None
    try:
        with backend.database.read() as session:
            creator = tokens.look_up(session, token_hash)
        if text:
            submit.submit(backend, creator, loader.load(text.encode()), firing_id)
    except (WaveleaseError, GitError) as error:
        if isinstance(error, WaveleaseError) and error.transient:
            raise
        why = cut(storable(str(error)), 1_000)
    with records.changing(backend, actor, tenant, trigger_id) as (change, trigger):
        firing = change.session.get_one(Firing, firing_id, with_for_update=True)
        if firing.plan:
            firing.outcome = firing.outcome or (records.REFUSED if why else records.STARTED)
            firing.why, firing.plan, firing.run_id = why, None, None if why else firing.run_id
            more = ", and its run was refused" if why else f": run {firing.run_id}"
            records.log(change, trigger, "fired", more)
            brakes.apply(change, trigger)
        return firing


def _claim(change: Change, trigger: Trigger, cause: Cause, waited: Firing | None) -> Firing | None:
    if brakes.apply(change, trigger) is None:
        return None
    firing = waited or Firing(tenant=trigger.tenant, id=new_id("firing"), trigger_id=trigger.id)
    if not waited:
        firing.key, firing.cause, firing.issue = cause.key, cause.words, cause.issue
        firing.at, firing.inputs, firing.is_followed = (
            change.now,
            dict(cause.inputs),
            cause.is_followed,
        )
        firing.budget_usd = firing.spent_usd = 0
    unfit, busy, budget = cause.unfit, _is_busy(change, trigger, cause.issue), None
    if cause.issue and (other := _taken_by(change, trigger, cause.key)):
        unfit, firing.is_followed = f"the trigger {other} has taken that issue", False
    if not (unfit or busy):
        plan = plans.with_values(plans.of(trigger), firing.inputs)
        placeholders.values_of(plan)
        own = plans.own_budget(plan, change.settings.default_budget_usd)
        budget = brakes.budget_for_another(change, trigger, own)
    if budget is None and trigger.paused_because and not cause.can_wait:
        return None
    if budget is None:
        firing.why = unfit or busy or "there is too little left of the day's budget"
        firing.outcome = records.WAITING if cause.can_wait and not unfit else records.SKIPPED
        firing.key = firing.id if cause.is_asked else cause.key
    else:
        parts = trigger.name, cause.issue, secrets.token_hex(3)
        firing.run_id, firing.budget_usd = "-".join(str(part) for part in parts if part), budget
        firing.at, firing.outcome, firing.why = change.now, None, None
        firing.plan = plans.for_firing(plan, trigger, firing).model_dump_json(exclude_defaults=True)
        if_it_dies = change.now + timedelta(seconds=change.settings.lost_after)
        records.wake(change.session, trigger.id, if_it_dies)
    if firing.outcome != records.WAITING:
        firing.inputs = {}
    change.session.add(firing)
    return firing


def _taken_by(change: Change, trigger: Trigger, key: str) -> str | None:
    """Two triggers may watch one label, and one labelling starts one run."""
    others = select(Trigger.name).join(Firing).where(Firing.key == key, Firing.run_id.is_not(None))
    same = (Trigger.tenant == trigger.tenant) & (Trigger.repository == trigger.repository)
    return change.session.scalar(others.where(same).limit(1))


def _is_busy(change: Change, trigger: Trigger, issue: int | None) -> str | None:
    if running := records.open_run(change.session, trigger, issue):
        how = "has an open pull request" if running.ended_at else "is still open"
        return f"run {running.run_id} {how}"
    same = (
        (Firing.issue == issue) & (Trigger.repository == trigger.repository)
        if issue
        else Trigger.id == trigger.id
    )
    starting = (
        select(Firing.run_id)
        .join(Trigger)
        .where(Trigger.tenant == trigger.tenant, same, Firing.outcome.is_(None))
    )
    run_id = change.session.scalar(starting.limit(1))
    return f"run {run_id} is just starting" if run_id else None
