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
from coordinator.store.tables import Firing, Run, Trigger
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
    is_asked: bool = False
    """Its caller hears of a skip and may ask again, so a skip does not use the key up."""


def fire(backend: Backend, actor: str, tenant: str, trigger_id: str, cause: Cause) -> Firing | None:
    """None if nothing is decided yet: the trigger is paused, or the cause has to wait."""
    with records.changing(backend, actor, tenant, trigger_id) as (change, trigger):
        firing = _known(change, trigger, cause.key) or _claim(change, trigger, cause)
    return (
        start(backend, actor, tenant, trigger_id, firing.id)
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


def _known(change: Change, trigger: Trigger, key: str) -> Firing | None:
    return change.session.scalar(select(Firing).filter_by(trigger_id=trigger.id, key=key))


def _claim(change: Change, trigger: Trigger, cause: Cause) -> Firing | None:
    if brakes.apply(change, trigger) is None:
        return None
    firing = Firing(
        tenant=trigger.tenant, id=new_id("firing"), trigger_id=trigger.id, key=cause.key
    )
    firing.at, firing.cause, firing.issue = change.now, cause.words, cause.issue
    firing.budget_usd = firing.spent_usd = 0
    running = records.open_run(change.session, trigger, cause.issue)
    if running and running.cancelling and cause.issue:
        return None
    busy = _is_busy(change, trigger, cause.issue, running)
    firing.is_followed = cause.is_followed and not busy  # The open run has the issue's comment.
    if why := cause.unfit or busy:
        firing.outcome, firing.why = records.SKIPPED, why
        firing.key = firing.id if cause.is_asked else cause.key
    else:
        plan = plans.with_values(plans.of(trigger), cause.inputs)
        placeholders.values_of(plan)
        own = plans.own_budget(plan, change.settings.default_budget_usd)
        if (budget := brakes.budget_for_another(change, trigger, own)) is None:
            return None
        parts = trigger.name, cause.issue, secrets.token_hex(3)
        firing.run_id, firing.budget_usd = "-".join(str(part) for part in parts if part), budget
        firing.plan = plans.for_firing(plan, trigger, firing).model_dump_json(exclude_defaults=True)
        records.wake(
            change.session, trigger.id, change.now + timedelta(seconds=change.settings.lost_after)
        )
    change.session.add(firing)
    return firing


def _is_busy(
    change: Change, trigger: Trigger, issue: int | None, running: Run | None
) -> str | None:
    if running:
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
