"""Products: named sets of repositories, with the reviews that their risky paths need."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access import locating
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.queries import wrong_state
from coordinator.paging import Window
from coordinator.store.database import log_event
from coordinator.store.tables import Initiative, Product, Run
from wavelease.api import initiatives as view
from wavelease.api.report import Page
from wavelease.base import paths
from wavelease.base.text import listed
from wavelease.errors import Code, WaveleaseError


def register(backend: Backend, principal: Principal, request: view.ProductRequest) -> view.Product:
    """Replaces a product of the same name."""
    principal.require(Capability.ADMINISTER)
    found = {locating.identity(backend, repo): repo for repo in request.repos}
    product = Product(tenant=principal.tenant, name=request.name, reviews=request.reviews)
    product.repositories, product.locations = list(found), list(found.values())
    with backend.database.write() as session:
        session.merge(product)
        _log(session, principal, product, "registered")
        return _view(product)


def remove(backend: Backend, principal: Principal, name: str) -> view.Product:
    principal.require(Capability.ADMINISTER)
    with backend.database.write() as session:
        product = find(session, principal.tenant, name)
        users = select(Initiative.name).filter_by(tenant=product.tenant, product=name)
        if names := session.scalars(users.filter_by(archived=False)).all():
            raise wrong_state(f"The product {name} has initiatives: {listed(names)}. Archive them.")
        session.delete(product)
        _log(session, principal, product, "removed")
        return _view(product)


def list_products(
    backend: Backend, principal: Principal, repo: str | None, window: Window
) -> Page[view.Product]:
    principal.require(Capability.READ_SUMMARIES)
    repository = locating.identity(backend, repo) if repo else None
    with backend.database.read() as session:
        return window.slice(list(map(_view, holding(session, principal.tenant, repository))))


def find(session: Session, tenant: str, name: str) -> Product:
    if product := session.get(Product, (tenant, name)):
        return product
    message = f"There is no product {name!r}. `wavelease product list` shows them."
    raise WaveleaseError(Code.NOT_FOUND, message)


def reviewers(session: Session, run: Run, changed: Sequence[str] | None) -> list[str]:
    """The agents whose verdicts this change needs; or with None, that any change could need."""
    rules = [r for one in holding(session, run.tenant, run.repository) for r in one.reviews]
    met = [rule for rule in rules if changed is None or paths.covered(changed, rule.paths)]
    return list(dict.fromkeys(agent for rule in met for agent in rule.agents))


def holding(session: Session, tenant: str, repository: str | None) -> list[Product]:
    found = session.scalars(select(Product).filter_by(tenant=tenant).order_by(Product.name))
    return [one for one in found if repository is None or repository in one.repositories]


def _log(session: Session, principal: Principal, product: Product, verb: str) -> None:
    message = f"{verb} the product {product.name}: {listed(product.repositories)}"
    log_event(session, product.tenant, f"product.{verb}", principal.actor, message)


def locations_of(product: Product) -> list[str]:
    guessed = [one if one.startswith("/") else f"https://{one}" for one in product.repositories]
    return product.locations or guessed


def _view(product: Product) -> view.Product:
    known = {"name": product.name, "repositories": product.repositories, "reviews": product.reviews}
    return view.Product.model_validate(known | {"locations": locations_of(product)})
