"""What people do to triggers: add, list, show, fire, pause, resume and remove."""

import base64
import secrets
from contextlib import AbstractContextManager
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access import clearance, locating, tenants, tokens
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import wrong_state
from coordinator.engine.lifecycle.transaction import changing, ensure_scope
from coordinator.features.initiatives import members
from coordinator.features.notifications import targets
from coordinator.features.triggers import firing, plans, records, schedule
from coordinator.paging import Window
from coordinator.store.columns import new_id
from coordinator.store.tables import Firing, Initiative, JobKind, Run, Scope, Token, Trigger
from wavelease.api import triggers as view
from wavelease.api.report import Page
from wavelease.api.triggers import TriggerKind
from wavelease.base.money import MICRO, to_micro
from wavelease.errors import Code, WaveleaseError
from wavelease.plan.model import Input


def add(backend: Backend, principal: Principal, request: view.TriggerRequest) -> view.Trigger:
    principal.require(Capability.SUBMIT)
    kind = next(kind for kind in TriggerKind if getattr(request, kind))
    plan, tenant = plans.checked(request.plan, kind), principal.tenant
    trigger = Trigger(tenant=tenant, id=new_id("trigger", size=16), name=request.name, kind=kind)
    trigger.watches = request.cron or request.issue_label or request.ci_failed
    trigger.plan, trigger.initiative = plan.model_dump_json(exclude_defaults=True), plan.initiative
    trigger.max_runs, trigger.daily_usd = request.max_runs, to_micro(request.daily_usd)
    if plan.repo:
        tenants.require_allowed(backend, plan.repo, to_read=True)
        trigger.repo, trigger.repository = plan.repo, locating.identity(backend, plan.repo)
    if request.webhook:
        trigger.secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    with changing(
        backend, principal.actor, Scope.id == ensure_scope(backend, tenant, records.SCOPE)
    ) as change:
        session = change.session
        if session.scalar(select(Trigger.id).filter_by(tenant=tenant, name=request.name)):
            message = f"A trigger named {request.name!r} exists. Remove it, or pick another name."
            raise WaveleaseError(Code.ALREADY_EXISTS, message)
        targets.require(session, tenant, plan.notify)
        if plan.initiative:
            members.find(session, principal, plan.initiative, as_member=True)
        if request.cron:
            trigger.tz = request.tz or "UTC"
            trigger.next_at = schedule.next_time(request.cron, trigger.tz, change.now)
        trigger.counts_from = change.now
        _act_for(session, trigger, principal)
        session.add(trigger)
        change.add_job(
            JobKind.TRIGGER, trigger.id, None, f"trigger={trigger.name}", trigger.next_at
        )
        records.log(change, trigger, "added")
        return _view(backend, session, principal, trigger).model_copy(
            update={"secret": trigger.secret}
        )


def list_triggers(backend: Backend, principal: Principal, window: Window) -> Page[view.Trigger]:
    principal.require(Capability.READ_SUMMARIES)
    query = select(Trigger).where(
        ~Trigger.is_removed, Trigger.tenant == principal.tenant, Trigger.name > (window.after or "")
    )
    with backend.database.read() as session:
        rows = session.scalars(query.order_by(Trigger.name).limit(window.probe)).all()
        return window.page(
            rows,
            lambda one: one.name,
            lambda some: [_view(backend, session, principal, one, 1) for one in some],
        )


def show(backend: Backend, principal: Principal, name: str) -> view.Trigger:
    principal.require(Capability.READ_SUMMARIES)
    with backend.database.read() as session:
        return _view(backend, session, principal, _find(session, principal, name))


def fire(
    backend: Backend, principal: Principal, name: str, request: view.FireRequest
) -> view.Firing:
    principal.require(Capability.SUBMIT)
    with backend.database.read() as session:
        records.require_its_keeper(principal, trigger := _find(session, principal, name))
        if trigger.kind == TriggerKind.ISSUE_LABEL:
            raise wrong_state(f"This trigger fires for an issue. Label one {trigger.watches!r}.")
        plans.require_free(plans.of(trigger), request.inputs)
        id_ = trigger.id
    cause = firing.Cause(
        new_id("hand"), f"fired by {principal.actor}", request.inputs, is_asked=True
    )
    return answer(backend, id_, firing.fire(backend, principal.actor, principal.tenant, id_, cause))


class Offer(NamedTuple):
    """What a person could do to a trigger, without being refused."""

    resume: bool
    fire: bool
    inputs: dict[str, Input]
    """Those that are to be given when it is fired."""


def offer(backend: Backend, principal: Principal, name: str) -> Offer:
    with backend.database.read() as session:
        trigger = _find(session, principal, name)
        keeps = principal.can(Capability.SUBMIT) and records.is_its_keeper(principal, trigger)
        is_idle = not (trigger.paused_because or records.open_run(session, trigger, None))
        may_fire = keeps and is_idle and trigger.kind != TriggerKind.ISSUE_LABEL
        inputs = plans.of(trigger).inputs if may_fire else {}
        return Offer(keeps, may_fire, {n: one for n, one in inputs.items() if one.value is None})


def answer(backend: Backend, trigger_id: str, fired: Firing | None) -> view.Firing:
    """For a caller who waits. Raises unless a run was started."""
    if fired is None:
        with backend.database.read() as session:
            why = session.scalar(select(Trigger.paused_because).filter_by(id=trigger_id))
        raise wrong_state(f"The trigger is paused: {why}.")
    if fired.why:
        raise wrong_state(f"Nothing was started: {fired.why.rstrip('.')}.")
    return _of_firing(fired, None, True)


def pause(backend: Backend, principal: Principal, name: str) -> view.Trigger:
    principal.require(Capability.STEER)
    with _changing(backend, principal, name) as (change, trigger):
        records.pause(change, trigger, f"{principal.actor} paused it", tell=False)
        return _view(backend, change.session, principal, trigger)


def resume(backend: Backend, principal: Principal, name: str) -> view.Trigger:
    """If its creator's token has ended, it acts for whoever resumes it."""
    principal.require(Capability.SUBMIT)
    with _changing(backend, principal, name) as (change, trigger):
        records.require_its_keeper(principal, trigger)
        try:
            tokens.look_up(change.session, trigger.token_hash)
        except WaveleaseError:
            _act_for(change.session, trigger, principal)
        if trigger.paused_because:
            records.resume(change, trigger)
        return _view(backend, change.session, principal, trigger)


def remove(backend: Backend, principal: Principal, name: str) -> view.Trigger:
    principal.require(Capability.SUBMIT)
    with _changing(backend, principal, name) as (change, trigger):
        records.require_its_keeper(principal, trigger)
        shown = _view(backend, change.session, principal, trigger)
        records.withdraw(change, trigger, "it was removed")
        records.wake(change.session, trigger.id, change.now)  # Its job then ends.
        records.log(change, trigger, "removed")
        if trigger.kind in records.WATCHING:
            trigger.name, trigger.is_removed = f"{name} (removed, {trigger.id[-8:]})", True
            trigger.paused_because, trigger.plan = "it was removed", ""
            records.give_up_waiting(change.session, trigger.id, (), "its trigger was removed")
        else:
            change.session.delete(trigger)
        return shown


def _act_for(session: Session, trigger: Trigger, principal: Principal) -> None:
    own = select(Token.hash).filter_by(
        tenant=principal.tenant, name=principal.name, revoked_at=None
    )
    trigger.token_hash, trigger.created_by = session.scalars(own).one(), principal.actor


def _find(session: Session, principal: Principal, name: str) -> Trigger:
    if trigger := session.scalar(
        select(Trigger).filter_by(tenant=principal.tenant, name=name, is_removed=False)
    ):
        return trigger
    raise WaveleaseError(
        Code.NOT_FOUND, f"There is no trigger {name!r}. `wavelease trigger list` shows them."
    )


def _changing(
    backend: Backend, principal: Principal, name: str
) -> AbstractContextManager[tuple[Change, Trigger]]:
    with backend.database.read() as session:
        id_ = _find(session, principal, name).id
    return records.changing(backend, principal.actor, principal.tenant, id_)


def _view(
    backend: Backend,
    session: Session,
    reader: Principal,
    trigger: Trigger,
    most: int = records.FIRINGS_SHOWN,
) -> view.Trigger:
    its = select(Initiative).filter_by(tenant=trigger.tenant, name=trigger.initiative)
    sees = clearance.sees(session, reader, session.scalar(its) if trigger.initiative else None)
    sees = sees and reader.can(Capability.READ_CONTENT)
    same = (
        "name",
        "kind",
        "tz",
        "repo",
        "created_by",
        "max_runs",
        "paused_because",
        "trouble",
        "next_at",
    )
    return view.Trigger(
        **{name: getattr(trigger, name) for name in same},
        on=trigger.watches,
        daily_usd=trigger.daily_usd / MICRO,
        url=f"{backend.settings.public_url or ''}/hooks/{trigger.id}" if trigger.secret else None,
        firings=[
            _of_firing(one, run, sees)
            for one, run in session.execute(records.with_runs(trigger).limit(most))
        ],
    )


def _of_firing(one: Firing, run: Run | None, sees: bool) -> view.Firing:
    """A refusal may quote the plan."""
    why = one.why if sees or one.outcome != records.REFUSED else clearance.MASKED
    outcome = run.status if run else one.outcome or "starting"
    return view.Firing(at=one.at, cause=one.cause, run_id=one.run_id, outcome=outcome, why=why)
