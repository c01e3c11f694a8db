"""Routes for triggers, and the door of their webhooks."""

from typing import Annotated

from fastapi import Depends, Request

from coordinator.api.binding import Routes
from coordinator.features.triggers import control, webhooks
from coordinator.inputs import Id, Service
from wavelease.api.operations import triggers as operations
from wavelease.api.triggers import Firing

router = Routes(tags=["triggers"])

router.bind(operations.add_trigger, control.add)
router.bind(operations.triggers, control.list_triggers, name="list_triggers")
router.bind(operations.trigger, control.show, name="get_trigger")
router.bind(operations.fire_trigger, control.fire)
router.bind(operations.pause_trigger, control.pause)
router.bind(operations.resume_trigger, control.resume)
router.bind(operations.remove_trigger, control.remove)

hooks = Routes(tags=["triggers"], prefix="")


async def _body(request: Request) -> bytes:
    return await request.body()


@hooks.post("/hooks/{trigger_id}")
def receive_webhook(
    backend: Service, trigger_id: Id, request: Request, body: Annotated[bytes, Depends(_body)]
) -> Firing:
    """It takes no token, but a Standard Webhooks signature. The body's fields are the inputs."""
    return webhooks.receive(backend, trigger_id, request.headers, body)
