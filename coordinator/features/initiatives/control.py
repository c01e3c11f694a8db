"""Creates and steers initiatives."""

from datetime import timedelta

from sqlalchemy import select, update

from coordinator.access import clearance
from coordinator.access.principal import Capability, Principal
from coordinator.access.tokens import holder
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import wrong_state
from coordinator.engine.lifecycle.transaction import changing, ensure_scope
from coordinator.features import products
from coordinator.features.initiatives import charters, lessons, members, summaries
from coordinator.features.initiatives.transaction import changing_initiative, scope_name
from coordinator.features.knowledge import quoted
from coordinator.store.columns import new_id
from coordinator.store.tables import Attempt, Entry, Initiative, Read, Run, Scope, Task
from wavelease.api import initiatives as view
from wavelease.api.actions import Confirmation
from wavelease.api.initiatives import (
    CompleteRequest,
    InitiativeChange,
    InitiativeRequest,
    InitiativeStatus,
    OwnRequest,
)
from wavelease.api.report import TokenKind
from wavelease.base.durations import parse_duration
from wavelease.base.levels import Level
from wavelease.base.text import listed
from wavelease.errors import Code, WaveleaseError, invalid

_LONGEST_LEASE = timedelta(days=1)


def create(backend: Backend, principal: Principal, request: InitiativeRequest) -> view.Initiative:
    principal.require(Capability.SUBMIT)
    clearance.require_level(principal, request.level)
    name, tenant = request.initiative_id, principal.tenant
    scope = ensure_scope(backend, tenant, scope_name(name))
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
            level=request.level,
            confirmation=request.confirmation,
            charter=request.charter,
            charter_version=1,
            members=list(dict.fromkeys([holder(principal), *request.members])),
            capacity=request.capacity,
            created_at=change.now,
        )
        change.session.add(initiative)
        change.record(initiative, "initiative.created", "was created")
        charters.ask(change, initiative)
        return summaries.of(change.session, principal, initiative, change.now)


def amend(
    backend: Backend, principal: Principal, name: str, request: InitiativeChange
) -> view.Initiative:
    """An admin may name its members without being one, as all of them may have left."""
    principal.require(Capability.SUBMIT)
    with changing_initiative(backend, principal, name) as (change, initiative):
        given = request.model_dump(exclude_defaults=True).keys()
        if not (principal.admin and given <= {"members", "add_members", "remove_members"}):
            members.require_lead(principal, initiative, change.now)
        members.amend(change, initiative, request)
        if request.level and request.level != initiative.level:
            _classify(change, principal, initiative, request.level)
        if request.confirmation and request.confirmation != initiative.confirmation:
            _set_confirmation(change, principal, initiative, request.confirmation)
        if request.capacity is not None:
            initiative.capacity = request.capacity or None
            ceiling = f"has a capacity of {initiative.capacity or 'any number'}"
            change.record(initiative, "initiative.capacity", ceiling)
        if request.charter:
            _require_open(initiative)
            charters.propose(change, initiative, request.charter)
        return summaries.of(change.session, principal, initiative, change.now)


def pause(backend: Backend, principal: Principal, name: str) -> view.Initiative:
    """Any member may. Attempts that are running end, and land."""
    principal.require(Capability.STEER)
    with changing_initiative(backend, principal, name) as (change, initiative):
        members.require_member(principal, initiative)
        return _move(change, principal, initiative, InitiativeStatus.PAUSED)


def resume(backend: Backend, principal: Principal, name: str) -> view.Initiative:
    principal.require(Capability.STEER)
    with changing_initiative(backend, principal, name) as (change, initiative):
        members.require_lead(principal, initiative, change.now)
        return _move(change, principal, initiative, InitiativeStatus.ACTIVE)


def complete(
    backend: Backend, principal: Principal, name: str, request: CompleteRequest | None = None
) -> view.Initiative:
    principal.require(Capability.SUBMIT)
    with changing_initiative(backend, principal, name) as (change, initiative):
        members.require_lead(principal, initiative, change.now)
        if left := summaries.unfinished(change.session, initiative):
            raise wrong_state(f"The initiative {name} is not finished: {listed(left)}.")
        charters.drop_question(change, initiative, "the initiative is completed")
        if request and request.lessons:
            lessons.keep(change, initiative, principal.actor, request.lessons)
        elif initiative.status != InitiativeStatus.COMPLETED:
            lessons.ask(change, initiative)
        return _move(change, principal, initiative, InitiativeStatus.COMPLETED)


def archive(backend: Backend, principal: Principal, name: str, hidden: bool) -> view.Initiative:
    """Hide it from lists, or show it again. All of its history stays."""
    principal.require(Capability.SUBMIT)
    with changing_initiative(backend, principal, name) as (change, initiative):
        members.require_lead(principal, initiative, change.now)
        if hidden and (left := summaries.under_way(change.session, initiative)):
            raise wrong_state(f"The initiative {name} has work under way: {listed(left)}.")
        if hidden != initiative.archived:
            initiative.archived, verb = hidden, "archived" if hidden else "restored"
            change.record(initiative, f"initiative.{verb}", f"is {verb}")
        if hidden:
            charters.drop_question(change, initiative, "the initiative is archived")
            lessons.drop_question(change, initiative, "the initiative is archived")
        elif initiative.status != InitiativeStatus.COMPLETED:
            charters.ask(change, initiative)
        return summaries.of(change.session, principal, initiative, change.now)


def own(backend: Backend, principal: Principal, name: str, request: OwnRequest) -> view.Initiative:
    """Take its lease, or renew it."""
    principal.require(Capability.STEER)
    if (lasts := timedelta(seconds=parse_duration(request.lasts))) > _LONGEST_LEASE:
        raise invalid("An initiative is owned for 24h at most.")
    with changing_initiative(backend, principal, name) as (change, initiative):
        members.require_lead(principal, initiative, change.now)
        if members.owner_of(initiative, change.now) is None:
            change.record(initiative, "initiative.owned", f"is owned by {holder(principal)}")
        initiative.owner, initiative.owner_until = holder(principal), change.now + lasts
        return summaries.of(change.session, principal, initiative, change.now)


def release(backend: Backend, principal: Principal, name: str) -> view.Initiative:
    """An admin may end anyone's lease."""
    principal.require(Capability.STEER)
    with changing_initiative(backend, principal, name) as (change, initiative):
        if not principal.admin:
            members.require_lead(principal, initiative, change.now)
        if owner := members.owner_of(initiative, change.now):
            change.record(initiative, "initiative.released", f"is no longer owned by {owner}")
        initiative.owner = initiative.owner_until = None
        return summaries.of(change.session, principal, initiative, change.now)


def _move(
    change: Change, principal: Principal, initiative: Initiative, status: InitiativeStatus
) -> view.Initiative:
    if initiative.status != status:
        _require_open(initiative)
        initiative.status = status
        change.record(initiative, f"initiative.{status}", f"is {status}")
        charters.stir(change, initiative)
    return summaries.of(change.session, principal, initiative, change.now)


def _classify(change: Change, principal: Principal, initiative: Initiative, level: Level) -> None:
    """What its runs have taught and asked rises with it, and does not fall."""
    principal.require_kind([TokenKind.HUMAN], "change a level")
    clearance.require_level(principal, level)
    initiative.level = level
    taught = update(Entry).filter_by(initiative_key=initiative.key)
    change.session.execute(taught.where(Entry.level.in_(level.and_below)).values(level=level))
    learned = change.session.scalars(select(Entry.id).filter_by(initiative_key=initiative.key))
    quoted.raise_consults(change.session, initiative.tenant, learned.all(), level)
    agents = select(Attempt.id).join(Task).join(Run).where(Run.initiative_key == initiative.key)
    asked = update(Read).where(Read.reader.in_(agents))
    change.session.execute(asked.where(Read.level.in_(level.and_below)).values(level=level))
    change.record(initiative, "initiative.level", f"is {level}")


def _set_confirmation(
    change: Change, principal: Principal, initiative: Initiative, confirmation: Confirmation
) -> None:
    """If any member could loosen it, it would hold none of them."""
    if confirmation == Confirmation.MEMBER:
        principal.require(Capability.ADMINISTER)
    initiative.confirmation = confirmation
    change.record(
        initiative, "initiative.confirmation", f"has its actions executed by {confirmation}"
    )


def _require_open(initiative: Initiative) -> None:
    if initiative.archived or initiative.status == InitiativeStatus.COMPLETED:
        state = "archived" if initiative.archived else initiative.status
        raise wrong_state(f"The initiative {initiative.name} is {state}, so it cannot change.")
