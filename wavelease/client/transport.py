"""One HTTP call to the coordinator, and what its failures mean."""

import asyncio
import re
import time
from collections.abc import Iterable
from typing import Any, TypeVar

import httpx2
from pydantic import BaseModel, ValidationError

from wavelease.api.operations.declaring import Call, Raw
from wavelease.base.text import storable
from wavelease.errors import Code, PlanError, Problem, WaveleaseError

M = TypeVar("M", bound=BaseModel)


def read(call: Call[M], response: httpx2.Response) -> M:
    if not response.is_success:
        raise _refusal(response)
    if call.returns is Raw:
        return call.returns(content=response.content)
    try:
        return call.returns.model_validate_json(response.content)
    except ValidationError:
        raise _not_a_coordinator(response) from None


def _arguments(call: Call[M]) -> dict[str, Any]:
    query = call.sent.query.items()
    return {
        "method": call.method,
        "url": call.path,
        "content": call.sent.content(),
        "params": {name: _sendable(value) for name, value in query if value is not None},
        "headers": {"content-type": b"application/json", **call.sent.headers},
        "timeout": httpx2.Timeout(call.timeout, connect=5),
    }


class Transport:
    def __init__(self, url: str, token: str | None) -> None:
        self._url = url
        self._http = httpx2.Client(**options(url, token))

    def send(self, call: Call[M]) -> M:
        give_up = time.monotonic() + call.timeout
        try:
            while wait := _told_to_wait(reply := self._http.request(**_arguments(call)), give_up):
                time.sleep(wait)
            return read(call, reply)
        except httpx2.HTTPError as error:
            raise unreachable(self._url, error) from None

    def close(self) -> None:
        self._http.close()


class AsyncTransport:
    def __init__(self, url: str, token: str | None) -> None:
        self._url = url
        self._http = httpx2.AsyncClient(**options(url, token))

    async def send(self, call: Call[M]) -> M:
        give_up, request = time.monotonic() + call.timeout, self._http.request
        try:
            while wait := _told_to_wait(reply := await request(**_arguments(call)), give_up):
                await asyncio.sleep(wait)
            return read(call, reply)
        except httpx2.HTTPError as error:
            raise unreachable(self._url, error) from None

    async def close(self) -> None:
        await self._http.aclose()


def is_loopback(url: str) -> bool:
    return httpx2.URL(url.strip()).host in ("127.0.0.1", "localhost", "::1")


def _told_to_wait(reply: httpx2.Response, give_up: float) -> int:
    """A request over the rate limit has had no effect, so any can be repeated."""
    told = reply.headers.get("retry-after", "") if reply.status_code == 429 else ""
    return int(told) if told.isdecimal() and time.monotonic() + int(told) < give_up else 0


def _sendable(value: object) -> object:
    """A command line can hold bytes that are no text, and so name nothing."""
    if isinstance(value, str):
        return storable(value)
    return list(value) if isinstance(value, Iterable) else value


def options(url: str, token: str | None) -> dict[str, Any]:
    try:
        parsed = httpx2.URL(url.strip().rstrip("/") + "/api/v1/")
    except httpx2.InvalidURL:
        parsed = httpx2.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        message = f"The coordinator's URL must look like http://HOST:PORT, not {url!r}."
        raise WaveleaseError(Code.INVALID_SETTINGS, message)
    token = (token or "").strip()
    if not re.fullmatch("[!-~]*", token):
        raise WaveleaseError(Code.UNAUTHENTICATED, "This is not a token. Check WAVELEASE_TOKEN.")
    return {
        "base_url": parsed,
        "headers": {"authorization": f"Bearer {token}"} if token else {},
        # A proxy set for the internet must not be handed local traffic, and its token.
        "trust_env": not is_loopback(url),
        # Left to httpx, SSL_CERT_FILE would be ignored along with the proxy.
        "verify": parsed.scheme != "https" or httpx2.create_ssl_context(),
        "limits": httpx2.Limits(max_connections=None, max_keepalive_connections=64),
    }


def _refusal(response: httpx2.Response) -> WaveleaseError:
    try:
        problem = response.json()
        code, detail = problem["code"], problem["detail"]
    except (ValueError, KeyError, TypeError):
        return _not_a_coordinator(response)
    if found := problem.get("problems"):
        return PlanError([Problem(p["message"], None, p.get("line"), p.get("task")) for p in found])
    if isinstance(detail, dict):
        return WaveleaseError(code, detail.pop("message", code), detail)
    return WaveleaseError(code, detail)


def _not_a_coordinator(response: httpx2.Response) -> WaveleaseError:
    where, status = response.url.netloc.decode(), response.status_code
    return WaveleaseError(Code.UNREACHABLE, f"{where} answered {status}, but not as a coordinator.")


def unreachable(url: str, error: Exception) -> WaveleaseError:
    cause = str(error) or type(error).__name__
    return WaveleaseError(
        Code.UNREACHABLE,
        f"Cannot reach the coordinator at {url}: {cause}. Check that it is up, and WAVELEASE_URL.",
    )
