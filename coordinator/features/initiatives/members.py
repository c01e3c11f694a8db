"""Who may do what in an initiative: its members approve and pause, and one at a time leads."""

from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access import clearance
from coordinator.access.principal import Principal
from coordinator.access.tokens import holder
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import wrong_state
from coordinator.features import products
from coordinator.features.initiatives import holds
from coordinator.store.tables import Initiative, Run
from wavelease.api.initiatives import InitiativeChange
from wavelease.base.durations import format_duration
from wavelease.base.text import listed
from wavelease.errors import Code, PlanError, Problem, WaveleaseError


def find(session: Session, reader: Principal, name: str, as_member: bool = False) -> Initiative:
    """Refused above the reader's clearance."""
    initiative = find_to_mask(session, reader.tenant, name)
    if as_member:
        require_member(reader, initiative)
    clearance.require(session, reader, initiative)
    return initiative


def find_to_mask(session: Session, tenant: str, name: str) -> Initiative:
    if initiative := session.scalar(select(Initiative).filter_by(tenant=tenant, name=name)):
        return initiative
    raise WaveleaseError(Code.NOT_FOUND, no_such(name))


def no_such(name: str) -> str:
    return f"There is no initiative {name!r}. `wavelease initiative list` shows them."


def require_member(principal: Principal, initiative: Initiative | None) -> None:
    if initiative and not is_member(principal, initiative):
        message = f"{holder(principal)} is not a member of the initiative {initiative.name}."
        raise WaveleaseError(Code.FORBIDDEN, message, {"scope": "membership", "required": "member"})


def require_lead(principal: Principal, initiative: Initiative | None, now: datetime) -> None:
    """Its owner; or any member, while it has none."""
    require_member(principal, initiative)
    if initiative and owner_of(initiative, now) not in (None, holder(principal)):
        left = format_duration(((initiative.owner_until or now) - now).total_seconds())
        raise wrong_state(
            f"{initiative.owner} owns the initiative {initiative.name} for another {left}. "
            "Ask them to release it, or wait."
        )


def is_member(principal: Principal, initiative: Initiative) -> bool:
    return holder(principal) in initiative.members


def amend(change: Change, initiative: Initiative, request: InitiativeChange) -> None:
    named = dict.fromkeys([*(request.members or initiative.members), *request.add_members])
    if strangers := [name for name in request.remove_members if name not in named]:
        raise WaveleaseError(
            Code.NOT_FOUND, f"{strangers[0]} is not a member of {initiative.name}."
        )
    if not (left := [name for name in named if name not in request.remove_members]):
        raise wrong_state(f"The initiative {initiative.name} needs at least one member.")
    if left != initiative.members:
        initiative.members = left
        if initiative.owner not in left:
            initiative.owner = initiative.owner_until = None
        change.record(initiative, "initiative.members", f"has {listed(left, 50)}")


def owner_of(initiative: Initiative, now: datetime) -> str | None:
    return initiative.owner if initiative.owner_until and initiative.owner_until > now else None


def admit(change: Change, principal: Principal, run: Run) -> None:
    """Make a new run part of the initiative that its plan names, if any."""
    if run.options.initiative is None or run.initiative_key:
        return
    initiative = find(change.session, principal, run.options.initiative, as_member=True)
    holds.require_room_for_work(change.session, initiative)
    require_lead(principal, initiative, change.now)
    join(change, initiative, run)


def join(change: Change, initiative: Initiative, run: Run) -> None:
    if initiative.product and run.repository:
        product = products.find(change.session, run.tenant, initiative.product)
        if run.repository not in product.repositories:
            message = f"{run.options.repo} is not a repository of the product {product.name}"
            raise PlanError([Problem(message)])
    run.initiative = initiative
    change.session.flush()
