"""One coordinator has a product at a time, by a lease that expires. People are not bound by it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from coordinator.access import locating
from coordinator.access.principal import Capability, Principal
from coordinator.access.tokens import holder
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.queries import wrong_state
from coordinator.features import products
from coordinator.store.database import clock, log_event
from coordinator.store.tables import Event, Initiative, Product, Run
from wavelease.api.program import Ownership, ProductOwnRequest
from wavelease.base.durations import format_duration, parse_duration
from wavelease.errors import WaveleaseError, invalid

_LONGEST = timedelta(days=1)


def own(backend: Backend, principal: Principal, name: str, request: ProductOwnRequest) -> Ownership:
    """Take its lease, or renew it."""
    with owned(backend, principal, name, request) as (session, product):
        return shown(product, clock(session))


def release(backend: Backend, principal: Principal, name: str) -> Ownership:
    """End your own lease or, as an admin, anyone's."""
    return release_as(backend, principal, name, None)


def is_free(backend: Backend, principal: Principal, name: str) -> bool:
    with backend.database.read() as session:
        return not shown(products.find(session, principal.tenant, name), clock(session)).owner


def release_as(backend: Backend, principal: Principal, name: str, as_: str | None) -> Ownership:
    """`as_` is the session of a coordinator, which may end only its own lease."""
    principal.require(Capability.SUBMIT)
    with backend.database.write() as session:
        product, now = _locked(session, principal, name), clock(session)
        if owner := shown(product, now).owner:
            is_theirs = principal.admin or owner == holder(principal)
            if not is_theirs or as_ not in (None, product.owner_session):
                raise _taken(product, now, "")
            words = f"{owner} no longer owns the product {name}"
            log_event(session, product.tenant, "product.released", principal.actor, words)
        product.owner = product.owner_until = None
        return shown(product, now)


@contextmanager
def owned(
    backend: Backend, principal: Principal, name: str, request: ProductOwnRequest
) -> Iterator[tuple[Session, Product]]:
    principal.require(Capability.SUBMIT)
    if (lasts := timedelta(seconds=parse_duration(request.lasts))) > _LONGEST:
        raise invalid("A product is owned for 24h at most.")
    with backend.database.write() as session:
        product, now, who = _locked(session, principal, name), clock(session), holder(principal)
        if (product.owner, product.owner_session) != (who, request.session):
            may_take = principal.admin or product.owner == who
            if shown(product, now).owner and not (may_take and request.take_over):
                hint = " If your user says that it has ended, `own` it with take_over." * may_take
                raise _taken(product, now, hint)
            product.owner, product.owner_session, product.owner_until = who, request.session, now
            # What came before is for the summary to tell.
            product.told = [session.scalar(select(func.max(Event.id))) or 0]
            words = f"{who} owns the product {name}"
            log_event(session, product.tenant, "product.owned", principal.actor, words)
        product.owner_until = max(now + lasts, product.owner_until or now)
        yield session, product


def concerned(
    backend: Backend,
    principal: Principal,
    initiative: str | None = None,
    run_id: str | None = None,
    repo: str | None = None,
) -> list[str]:
    """The products that a change to one of these would bear on."""
    tenant, repository = principal.tenant, repo and locating.identity(backend, repo)
    with backend.database.read() as session:
        if run_id and (run := session.scalar(select(Run).filter_by(tenant=tenant, run_id=run_id))):
            initiative, repository = run.options.initiative, run.repository
        its = select(Initiative.product).filter_by(tenant=tenant, name=initiative)
        if named := initiative and session.scalar(its):
            return [named]
        return (
            [one.name for one in products.holding(session, tenant, repository)]
            if repository
            else []
        )


def shown(product: Product, now: datetime) -> Ownership:
    until = product.owner_until if product.owner_until and product.owner_until > now else None
    return Ownership(
        product=product.name, owner=product.owner if until else None, owner_until=until
    )


def _locked(session: Session, principal: Principal, name: str) -> Product:
    session.refresh(product := products.find(session, principal.tenant, name), with_for_update=True)
    return product


def _taken(product: Product, now: datetime, hint: str) -> WaveleaseError:
    left = format_duration(round(((product.owner_until or now) - now).total_seconds()))
    return wrong_state(
        f"A coordinator of {product.owner}'s owns {product.name} for another {left}.{hint}"
    )
