"""Routes for products and initiatives."""

from coordinator.api.binding import Routes
from coordinator.features import products
from coordinator.features.initiatives import control, summaries
from coordinator.inputs import Caller, Id, Service
from wavelease.api.initiatives import (
    CompleteRequest,
    Initiative,
    OwnRequest,
)
from wavelease.api.operations import initiatives as operations

router = Routes(tags=["initiatives"])

router.bind(operations.register_product, products.register)
router.bind(operations.products, products.list_products, name="list_products")
router.bind(operations.remove_product, products.remove)
router.bind(operations.create_initiative, control.create)
router.bind(operations.initiatives, summaries.list_initiatives, name="list_initiatives")
router.bind(operations.initiative, summaries.summary, name="get_initiative")
router.bind(operations.change_initiative, control.amend)
router.bind(operations.initiative_events, summaries.list_events, name="list_initiative_events")
router.bind(operations.pause_initiative, control.pause)
router.bind(operations.resume_initiative, control.resume)
router.bind(operations.release_initiative, control.release)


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


@router.serve(operations.complete_initiative)
def complete_initiative(
    backend: Service, caller: Caller, name: Id, request: CompleteRequest | None = None
) -> Initiative:
    return control.complete(backend, caller, name, request)
