"""Routes for products and initiatives."""

from coordinator.api.binding import Routes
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
from wavelease.api.operations import initiatives as operations
from wavelease.api.report import Event, Page

router = Routes(tags=["initiatives"])


@router.serve(operations.register_product)
def register_product(backend: Service, caller: Caller, request: ProductRequest) -> Product:
    return products.register(backend, caller, request)


@router.serve(operations.products)
def list_products(
    backend: Service, caller: Caller, window: Paged, repo: Id | None = None
) -> Page[Product]:
    return products.list_products(backend, caller, repo, window)


@router.serve(operations.remove_product)
def remove_product(backend: Service, caller: Caller, name: Id) -> Product:
    return products.remove(backend, caller, name)


@router.serve(operations.create_initiative)
def create_initiative(backend: Service, caller: Caller, request: InitiativeRequest) -> Initiative:
    return control.create(backend, caller, request)


@router.serve(operations.initiatives)
def list_initiatives(
    backend: Service, caller: Caller, window: Paged, archived: bool = False
) -> Page[Initiative]:
    return summaries.list_initiatives(backend, caller, archived, window)


@router.serve(operations.initiative)
def get_initiative(backend: Service, caller: Caller, name: Id) -> InitiativeSummary:
    return summaries.summary(backend, caller, name)


@router.serve(operations.change_initiative)
def change_initiative(
    backend: Service, caller: Caller, name: Id, request: InitiativeChange
) -> Initiative:
    return control.amend(backend, caller, name, request)


@router.serve(operations.initiative_events)
def list_initiative_events(
    backend: Service, caller: Caller, name: Id, window: Paged, task: TaskNumber | None = None
) -> Page[Event]:
    return summaries.list_events(backend, caller, name, window, task)


@router.serve(operations.pause_initiative)
def pause_initiative(backend: Service, caller: Caller, name: Id) -> Initiative:
    return control.pause(backend, caller, name)


@router.serve(operations.resume_initiative)
def resume_initiative(backend: Service, caller: Caller, name: Id) -> Initiative:
    return control.resume(backend, caller, name)


@router.serve(operations.complete_initiative)
def complete_initiative(backend: Service, caller: Caller, name: Id) -> Initiative:
    return control.complete(backend, caller, name)


@router.serve(operations.archive_initiative)
def archive_initiative(backend: Service, caller: Caller, name: Id) -> Initiative:
    return control.archive(backend, caller, name, hidden=True)


@router.serve(operations.restore_initiative)
def restore_initiative(backend: Service, caller: Caller, name: Id) -> Initiative:
    return control.archive(backend, caller, name, hidden=False)


@router.serve(operations.own_initiative)
def own_initiative(
    backend: Service, caller: Caller, name: Id, request: OwnRequest | None = None
) -> Initiative:
    return control.own(backend, caller, name, request or OwnRequest())


@router.serve(operations.release_initiative)
def release_initiative(backend: Service, caller: Caller, name: Id) -> Initiative:
    return control.release(backend, caller, name)
