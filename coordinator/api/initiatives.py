"""Routes for products and initiatives."""

from fastapi import APIRouter

from coordinator.features import products
from coordinator.features.initiatives import control, summaries
from coordinator.inputs import Caller, Id, Paged, Service
from wavelease.api.actions import TaskNumber
from wavelease.api.initiatives import (
    Initiative,
    InitiativeChange,
    InitiativeRequest,
    InitiativeSummary,
    OwnRequest,
    Product,
    ProductRequest,
)
from wavelease.api.report import Event, Page

router = APIRouter(tags=["initiatives"])


@router.put("/products")
def register_product(backend: Service, caller: Caller, request: ProductRequest) -> Product:
    return products.register(backend, caller, request)


@router.get("/products")
def list_products(
    backend: Service, caller: Caller, window: Paged, repo: Id | None = None
) -> Page[Product]:
    """With `repo`, those that hold that repository."""
    return products.list_products(backend, caller, repo, window)


@router.delete("/products")
def remove_product(backend: Service, caller: Caller, name: Id) -> Product:
    return products.remove(backend, caller, name)


@router.post("/initiatives", status_code=201)
def create_initiative(backend: Service, caller: Caller, request: InitiativeRequest) -> Initiative:
    return control.create(backend, caller, request)


@router.get("/initiatives")
def list_initiatives(
    backend: Service, caller: Caller, window: Paged, archived: bool = False
) -> Page[Initiative]:
    return summaries.list_initiatives(backend, caller, archived, window)


@router.get("/initiatives/{name}")
def get_initiative(backend: Service, caller: Caller, name: Id) -> InitiativeSummary:
    return summaries.summary(backend, caller, name)


@router.patch("/initiatives/{name}")
def change_initiative(
    backend: Service, caller: Caller, name: Id, request: InitiativeChange
) -> Initiative:
    return control.amend(backend, caller, name, request)


@router.get("/initiatives/{name}/events")
def list_initiative_events(
    backend: Service, caller: Caller, name: Id, window: Paged, task: TaskNumber | None = None
) -> Page[Event]:
    return summaries.list_events(backend, caller, name, window, task)


@router.post("/initiatives/{name}/pause")
def pause_initiative(backend: Service, caller: Caller, name: Id) -> Initiative:
    return control.pause(backend, caller, name)


@router.post("/initiatives/{name}/resume")
def resume_initiative(backend: Service, caller: Caller, name: Id) -> Initiative:
    return control.resume(backend, caller, name)


@router.post("/initiatives/{name}/complete")
def complete_initiative(backend: Service, caller: Caller, name: Id) -> Initiative:
    return control.complete(backend, caller, name)


@router.post("/initiatives/{name}/archive")
def archive_initiative(backend: Service, caller: Caller, name: Id) -> Initiative:
    return control.archive(backend, caller, name, hidden=True)


@router.post("/initiatives/{name}/restore")
def restore_initiative(backend: Service, caller: Caller, name: Id) -> Initiative:
    return control.archive(backend, caller, name, hidden=False)


@router.post("/initiatives/{name}/own")
def own_initiative(
    backend: Service, caller: Caller, name: Id, request: OwnRequest | None = None
) -> Initiative:
    return control.own(backend, caller, name, request or OwnRequest())


@router.post("/initiatives/{name}/release")
def release_initiative(backend: Service, caller: Caller, name: Id) -> Initiative:
    return control.release(backend, caller, name)
