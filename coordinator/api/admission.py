"""What a request must pass before its body is read: a token, a rate and a size."""

import math
import re
import time
from dataclasses import replace

from anyio.to_thread import run_sync
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from coordinator import tenancy
from coordinator.access import tokens
from coordinator.access.principal import Capability, Principal
from coordinator.access.rates import Rates
from coordinator.api.problems import respond
from coordinator.engine.core.backend import Backend
from wavelease.api.extraction import MAX_SOURCE
from wavelease.errors import Code, WaveleaseError
from wavelease.plan.document import MAX_BYTES

_GUARDED = ("/api/", "/mcp/")
# These carry plans, logs, results, conversations or files.
_BULKY = re.compile(
    r"/mcp/.*|/api/v1/(exchange|runs|runs/.*/extend|sessions/.*/files|attempts?/.*)"
)
# This confirms its caller's token itself, so admission may go by what it remembers.
_CONFIRMING = "/api/v1/exchange"
_REMEMBER = 5.0
_SMALL = 2**20


class Admission:
    def __init__(self, app: ASGIApp, backend: Backend, rates: Rates) -> None:
        self._app = app
        self._backend = backend
        self._rates = rates
        self._workers: dict[str, Principal] = {}
        self._forget_at = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if not scope["path"].startswith(_GUARDED):  # The board's pages find their own caller.
            with tenancy.confined_to(None):
                return await self._app(scope, _at_most(_SMALL, receive), send)
        headers = Headers(scope=scope)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        bearer = token.strip() if scheme.lower() == "bearer" else None
        most = MAX_BYTES if _BULKY.fullmatch(scope["path"]) else _SMALL
        most = MAX_SOURCE if scope["path"] == "/api/v1/documents" else most
        try:
            scope["principal"] = caller = await self._caller(bearer, scope["path"])
            if int(headers.get("content-length", 0)) > most:
                raise WaveleaseError(Code.TOO_LARGE, _too_large(most))
        except WaveleaseError as error:
            return await respond(error)(scope, receive, send)
        if wait := math.ceil(self._rates.wait_for(caller, time.monotonic())):
            refusal = respond(self._rates.refusal(wait))
            refusal.headers["retry-after"] = str(wait)
            return await refusal(scope, receive, send)
        with tenancy.confined_to(caller.tenant):
            return await self._app(scope, _at_most(most, receive), send)

    async def _caller(self, token: str | None, path: str) -> Principal:
        if not (token and path == _CONFIRMING):
            return await run_sync(tokens.authenticate, self._backend, token)
        if time.monotonic() > self._forget_at:
            self._workers, self._forget_at = {}, time.monotonic() + _REMEMBER
        if known := self._workers.get(token_hash := tokens.digest(token)):
            return known
        caller = await run_sync(tokens.authenticate, self._backend, token)
        if caller.can(Capability.WORK):
            self._workers[token_hash] = replace(caller, to_confirm=token_hash)
        return caller


def _at_most(most: int, receive: Receive) -> Receive:
    """For a body that does not say its length."""
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > most:
            raise HTTPException(413, _too_large(most))  # FastAPI lets no other kind through.
        return message

    return counting


def _too_large(most: int) -> str:
    return f"The request is larger than this route's limit of {most // 2**20} MB."
