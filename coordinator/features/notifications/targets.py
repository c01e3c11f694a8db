"""The places that an administrator has registered. A plan only picks among them, by name."""

import base64
import secrets
from collections.abc import Sequence
from urllib.parse import urlsplit

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.paging import Window
from coordinator.store.database import log_event
from coordinator.store.tables import Target
from wavelease.api import directing
from wavelease.api.report import Page
from wavelease.base.text import suggestion
from wavelease.errors import Code, PlanError, Problem, WaveleaseError, invalid

# Apprise can reach much more, the policy worker's own desktop and log included.
_APPRISE_SCHEMES = ("slack", "mailto", "mailtos")


def register(
    backend: Backend, principal: Principal, request: directing.TargetRequest
) -> directing.Target:
    principal.require(Capability.ADMINISTER)
    secret = None
    if _is_webhook(request.url):
        secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    row = Target(**dict(request), tenant=principal.tenant, secret=secret)
    try:
        with backend.database.write() as session:
            session.add(row)
            _log(session, principal, "registered", row)
    except IntegrityError:
        message = f"A target named {row.name!r} exists. Remove it, or pick another name."
        raise WaveleaseError(Code.ALREADY_EXISTS, message) from None
    return _view(row).model_copy(update={"secret": secret})


def list_targets(backend: Backend, principal: Principal, window: Window) -> Page[directing.Target]:
    """Without their URLs, which hold credentials."""
    principal.require(Capability.SUBMIT)
    query = select(Target).filter_by(tenant=principal.tenant).order_by(Target.name)
    with backend.database.read() as session:
        return window.slice([_view(row) for row in session.scalars(query)])


def remove(backend: Backend, principal: Principal, name: str) -> directing.Target:
    principal.require(Capability.ADMINISTER)
    with backend.database.write() as session:
        row = session.get(Target, (principal.tenant, name), with_for_update=True)
        if row is None:
            raise WaveleaseError(Code.NOT_FOUND, f"There is no target named {name!r}.")
        session.delete(row)
        _log(session, principal, "removed", row)
        return _view(row)


def require(session: Session, tenant: str, names: Sequence[str]) -> None:
    known = session.scalars(select(Target.name).filter_by(tenant=tenant)).all() if names else []
    remedy = "; an administrator can register it with `wavelease notify add`"
    problems = [
        Problem(f"notify: there is no target {name!r}{suggestion(name, known) or remedy}")
        for name in names
        if name not in known
    ]
    if problems:
        raise PlanError(problems)


def _is_webhook(url: str) -> bool:
    """Raises if it is neither that nor a URL that Apprise understands."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            parts.hostname.encode("idna")  # The resolver raises on an empty or overlong label.
            return True
    except ValueError:
        pass
    from apprise import Apprise  # Slow to import, and seldom needed here.

    if url.partition("://")[0] in _APPRISE_SCHEMES and Apprise.instantiate(url):
        return False
    message = "A target is an http or https URL, or a valid slack://, mailto:// or mailtos:// URL."
    raise invalid(message)


def _log(session: Session, principal: Principal, verb: str, row: Target) -> None:
    message = f"{verb} the notification target {row.name!r}"
    log_event(session, row.tenant, f"target.{verb}", principal.actor, message)


def _view(row: Target) -> directing.Target:
    kind = "webhook" if row.secret else "apprise"
    return directing.Target(name=row.name, kind=kind, always=row.always)
