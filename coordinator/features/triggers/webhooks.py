"""Fires a trigger for a request that is signed as Standard Webhooks specifies."""

import hashlib
import json
from collections.abc import Mapping

from sqlalchemy import select
from standardwebhooks import Webhook, WebhookVerificationError

from coordinator import tenancy
from coordinator.engine.core.backend import Backend
from coordinator.features.triggers import control, firing
from coordinator.store.tables import Trigger
from wavelease.api import triggers as view
from wavelease.base.text import headline, printable
from wavelease.errors import Code, WaveleaseError, invalid


def receive(
    backend: Backend, trigger_id: str, headers: Mapping[str, str], body: bytes
) -> view.Firing:
    """A repeat of a `webhook-id` gets the run that the first one started."""
    with backend.database.read() as session:
        found = session.execute(
            select(Trigger.tenant, Trigger.secret).filter_by(id=trigger_id)
        ).first()
    if not (found and found.secret):
        raise WaveleaseError(Code.NOT_FOUND, "There is no such webhook.")
    try:
        fields = Webhook(found.secret).verify(body, dict(headers))
    except (json.JSONDecodeError, RecursionError):
        fields = None
    except (WebhookVerificationError, ValueError, OverflowError):
        message = "The signature is missing or wrong, or its timestamp is over 5 minutes off."
        raise WaveleaseError(Code.UNAUTHENTICATED, message) from None
    if not isinstance(fields, dict):
        raise invalid("The body must be a JSON object, with the inputs.")
    inputs = {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in fields.items()
        if value is not None
    }
    id_ = headers["webhook-id"]
    key = f"webhook {hashlib.sha256(id_.encode()).hexdigest()}"
    cause = firing.Cause(key, f"the webhook {headline(printable(id_), 60)}", inputs, is_asked=True)
    with tenancy.confined_to(found.tenant):
        return control.answer(
            backend, trigger_id, firing.fire(backend, "webhook", found.tenant, trigger_id, cause)
        )
