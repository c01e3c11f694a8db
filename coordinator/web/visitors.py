"""Who is at the browser, and whether a form really came from one of our pages."""

import hmac
import time
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, Request

from coordinator import tenancy
from coordinator.access import sign_ins, tokens
from coordinator.access.principal import Principal
from coordinator.inputs import Service
from wavelease.base.text import storable
from wavelease.errors import Code, WaveleaseError


@dataclass
class Unconfirmed(Exception):
    question: str
    fields: dict[str, str]


def cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, and each local stack has its own."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"wavelease-{port}" if port.isascii() and port.isdigit() else "wavelease"


def secret_of(request: Request) -> str:
    return request.cookies.get(cookie_name(request), "")


def form_key(request: Request) -> str:
    """Only a page that was sent to this browser can know it."""
    return tokens.digest(f"form:{secret_of(request)}")


def _visitor(request: Request, backend: Service) -> Principal:
    request.state.visitor = visitor = sign_ins.authenticate(backend, secret_of(request))
    tenancy.admit(visitor.tenant)
    if wait := request.app.state.rates.wait_for(visitor, time.monotonic()):
        raise request.app.state.rates.refusal(wait)
    return visitor


async def _same_site_form(request: Request) -> dict[str, str]:
    """Fields that were left empty are left out."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        ours = site == "same-origin"
    else:  # Browsers send that header only over HTTPS and to loopback.
        origin = headers.get("origin")
        public = request.app.state.backend.settings.public_url
        ours = origin in (None, public) or origin.partition("://")[2] == headers.get("host")
    if not ours:
        raise WaveleaseError(Code.FORBIDDEN, "This form was sent from another site.")
    fields = parse_qsl((await request.body()).decode(errors="replace"))
    return {name: storable(value).replace("\r\n", "\n") for name, value in fields}


Visitor = Annotated[Principal, Depends(_visitor)]
SameSiteForm = Annotated[dict[str, str], Depends(_same_site_form)]


async def _form(request: Request, _: Visitor, fields: SameSiteForm) -> dict[str, str]:
    if not hmac.compare_digest(fields.pop("key", "").encode(), form_key(request).encode()):
        raise WaveleaseError(Code.FORBIDDEN, "This form is out of date. Reload the page.")
    if question := request.query_params.get(
        "confirm"
    ):  # The page's script asks, and leaves it out.
        raise Unconfirmed(question, fields)
    return fields


Form = Annotated[dict[str, str], Depends(_form)]
