"""Creates and steers initiatives."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from sqlalchemy import select

from coordinator.access.principal import Capability, Principal
from coordinator.access.tokens import holder
from coordinator.backend import Backend
from coordinator.initiatives import charters, members, products, summaries
from coordinator.runs.change import Change
from coordinator.runs.queries import wrong_state
from coordinator.runs.transaction import changing, ensure_scope, scope_id
from coordinator.store.columns import new_id
from coordinator.store.tables import Initiative, Scope
from wavelease import initiatives as view
from wavelease.durations import parse_duration
from wavelease.errors import Code, WaveleaseError
from wavelease.initiatives import InitiativeChange, InitiativeRequest, InitiativeStatus, OwnRequest
from wavelease.text import listed

_LONGEST_LEASE = timedelta(days=1)


def create(backend: Backend, principal: Principal, request: InitiativeRequest) -> view.Initiative:
    principal.require(Capability.SUBMIT)
    name, tenant = request.initiative_id, principal.tenant
    scope = ensure_scope(backend, tenant, _scope_name(name))
    with changing(backend, principal.actor, Scope.id == scope) as change:
        if change.session.scalar(select(Initiative).filter_by(tenant=tenant, name=name)):
            raise WaveleaseError(Code.ALREADY_EXISTS, f"An initiative {name!r} exists.")
        if request.product:
            products.find(change.session, tenant, request.product)
        initiative = Initiative(
            tenant=tenant,
            key=new_id("ini"),
            name=name,
            scope_id=scope,
            product=request.product,
            status=InitiativeStatus.ACTIVE,
            archived=False,
            charter=request.charter,
            charter_version=1,
            members=list(dict.fromkeys([holder(principal), *request.members])),
            capacity=request.capacity,
            created_at=change.now,
        )
        change.session.add(initiative)
        change.record(initiative, "initiative.created", "was created")
        charters.ask(change, initiative)
        return summaries.of(initiative, change.now)


def amend(
    backend: Backend, principal: Principal, name: str, request: InitiativeChange
) -> view.Initiative:
    """An admin may name its members without being one, as all of them may have left."""
    principal.require(Capability.SUBMIT)
    with _changing(backend, principal, name) as (change, initiative):
        if not (principal.admin and request == InitiativeChange(members=request.members)):
            members.require_lead(principal, initiative, change.now)
        if request.members:
            initiative.members = request.members
            if initiative.owner not in request.members:
                initiative.owner = initiative.owner_until = None
            change.record(initiative, "initiative.members", f"has {listed(request.members, 50)}")
        if request.capacity is not None:
            initiative.capacity = request.capacity or None
            ceiling = f"has a capacity of {initiative.capacity or 'any number'}"
            change.record(initiative, "initiative.capacity", ceiling)
        if request.charter:
            _require_open(initiative)
            charters.propose(change, initiative, request.charter)
        return summaries.of(initiative, change.now)


def pause(backend: Backend, principal: Principal, name: str) -> view.Initiative:
    """Any member may. Attempts that are running end, and land."""
    principal.require(Capability.STEER)
    with _changing(backend, principal, name) as (change, initiative):
        members.require_member(principal, initiative)
        return _move(change, initiative, InitiativeStatus.PAUSED)


def resume(backend: Backend, principal: Principal, name: str) -> view.Initiative:
    principal.require(Capability.STEER)
    with _changing(backend, principal, name) as (change, initiative):
        members.require_lead(principal, initiative, change.now)
        return _move(change, initiative, InitiativeStatus.ACTIVE)


def complete(backend: Backend, principal: Principal, name: str) -> view.Initiative:
    principal.require(Capability.SUBMIT)
    with _changing(backend, principal, name) as (change, initiative):
        members.require_lead(principal, initiative, change.now)
        if left := summaries.unfinished(change.session, initiative):
            raise wrong_state(f"The initiative {name} is not finished: {listed(left)}.")
        charters.drop_question(change, initiative, "the initiative is completed")
        return _move(change, initiative, InitiativeStatus.COMPLETED)


def archive(backend: Backend, principal: Principal, name: str, hidden: bool) -> view.Initiative:
    """Hide it from lists, or show it again. All of its history stays."""
    principal.require(Capability.SUBMIT)
    with _changing(backend, principal, name) as (change, initiative):
        members.require_lead(principal, initiative, change.now)
        if hidden and (left := summaries.under_way(change.session, initiative)):
            raise wrong_state(f"The initiative {name} has work under way: {listed(left)}.")
        if hidden != initiative.archived:
            initiative.archived, verb = hidden, "archived" if hidden else "restored"
            change.record(initiative, f"initiative.{verb}", f"is {verb}")
        if hidden:
            charters.drop_question(change, initiative, "the initiative is archived")
        elif initiative.status != InitiativeStatus.COMPLETED:
            charters.ask(change, initiative)
        return summaries.of(initiative, change.now)


def own(backend: Backend, principal: Principal, name: str, request: OwnRequest) -> view.Initiative:
    """Take its lease, or renew it."""
    principal.require(Capability.STEER)
    if (lasts := timedelta(seconds=parse_duration(request.lasts))) > _LONGEST_LEASE:
        raise WaveleaseError(Code.INVALID_REQUEST, "An initiative is owned for 24h at most.")
    with _changing(backend, principal, name) as (change, initiative):
        members.require_lead(principal, initiative, change.now)
        if members.owner_of(initiative, change.now) is None:
            change.record(initiative, "initiative.owned", f"is owned by {holder(principal)}")
        initiative.owner, initiative.owner_until = holder(principal), change.now + lasts
        return summaries.of(initiative, change.now)


def release(backend: Backend, principal: Principal, name: str) -> view.Initiative:
    """An admin may end anyone's lease."""
    principal.require(Capability.STEER)
    with _changing(backend, principal, name) as (change, initiative):
        if not principal.admin:
            members.require_lead(principal, initiative, change.now)
        if owner := members.owner_of(initiative, change.now):
            change.record(initiative, "initiative.released", f"is no longer owned by {owner}")
        initiative.owner = initiative.owner_until = None
        return summaries.of(initiative, change.now)


def _move(change: Change, initiative: Initiative, status: InitiativeStatus) -> view.Initiative:
    if initiative.status != status:
        _require_open(initiative)
        initiative.status = status
        change.record(initiative, f"initiative.{status}", f"is {status}")
        charters.stir(change, initiative)
    return summaries.of(initiative, change.now)


def _require_open(initiative: Initiative) -> None:
    if initiative.archived or initiative.status == InitiativeStatus.COMPLETED:
        state = "archived" if initiative.archived else initiative.status
        raise wrong_state(f"The initiative {initiative.name} is {state}, so it cannot change.")


@contextmanager
def _changing(
    backend: Backend, principal: Principal, name: str
) -> Iterator[tuple[Change, Initiative]]:
    scope = Scope.id == scope_id(principal.tenant, _scope_name(name))
    with changing(backend, principal.actor, scope, members.no_such(name)) as change:
        initiative = members.find(change.session, principal.tenant, name)
        # Waits for a run that is just joining it. See `holds.require_room_for_work`.
        change.session.refresh(initiative, with_for_update={"key_share": True})
        yield change, initiative


def _scope_name(name: str) -> str:
    return f"initiative {name}"
