"""Calls a forge's REST API, page by page and within its rate limit."""

import time
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TypeVar

import httpx2
from pydantic import TypeAdapter, ValidationError

from wavelease.base.text import headline

T = TypeVar("T")

_TIMEOUT = 30
_MOST_PAGES = 50
# GitHub asks for this much when it says no more.
_USUAL_PAUSE, _LONGEST_PAUSE = 60.0, 3600.0


class ForgeError(Exception):
    def __init__(self, message: str, status: int = 0, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after

    @property
    def refused(self) -> bool:
        """It has answered, and said no."""
        return 300 <= self.status < 500 and self.retry_after is None


class Rest:
    """One for each forge, as all of its repositories share the token's rate limit."""

    def __init__(self, url: str, token: str) -> None:
        self._url = url
        self._token = token
        self._quiet_until = 0.0

    def call(
        self, method: str, path: str, reply: type[T], body: Mapping[str, object] | None = None
    ) -> T:
        return self._read(self.send(method, path, body), reply)

    def pages(self, path: str, reply: type[T], **query: str | int) -> Iterator[T]:
        """Pages are asked for by number: a link could lead the token to another host."""
        for number in range(1, _MOST_PAGES + 1):
            response = self.send("GET", path, query={**query, "page": number})
            yield self._read(response, reply)
            total = response.headers.get("x-total-count", "")  # Gitea may give only this.
            has_more = total.isdigit() and number * int(query.get("limit", total)) < int(total)
            if not (has_more or "next" in response.links):
                return
        raise ForgeError(f"{self._url}/{path} has more than {_MOST_PAGES} pages")

    def send(
        self,
        method: str,
        path: str,
        body: Mapping[str, object] | None = None,
        query: Mapping[str, str | int] | None = None,
    ) -> httpx2.Response:
        self._require_allowance()
        try:
            response = self._client.request(method, f"{self._url}/{path}", json=body, params=query)
        except httpx2.HTTPError as error:
            raise ForgeError(f"cannot reach {self._url}: {type(error).__name__}") from None
        if response.is_success:
            return response
        if pause := _pause_asked_for(response):
            self._quiet_until = time.monotonic() + pause
            self._require_allowance()
        hint = "; check its token in WAVELEASE_FORGES" * (response.status_code in (401, 403, 404))
        what = f"{method} {self._url}/{path} was answered {response.status_code}"
        raise ForgeError(f"{what}: {_message(response)}{hint}", response.status_code)

    @cached_property
    def _client(self) -> httpx2.Client:
        headers = {"authorization": f"Bearer {self._token}", "accept": "application/json"}
        return httpx2.Client(headers=headers, timeout=_TIMEOUT)

    def _require_allowance(self) -> None:
        if (left := self._quiet_until - time.monotonic()) > 0:
            raise ForgeError(f"waits for the rate limit of {self._url}", 429, left)

    def _read(self, response: httpx2.Response, reply: type[T]) -> T:
        try:
            return TypeAdapter(reply).validate_json(response.content)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "the body"
            message = f"cannot read the reply of {response.url.path}: {where}: {first['msg']}"
            raise ForgeError(message) from None


def _pause_asked_for(response: httpx2.Response) -> float | None:
    headers, pause = response.headers, None
    if response.status_code not in (403, 429):
        return None
    if (after := headers.get("retry-after", "")).isdigit():
        pause = float(after)
    elif headers.get("x-ratelimit-remaining") == "0":
        reset = headers.get("x-ratelimit-reset", "")
        pause = int(reset) - time.time() if reset.isdigit() else _USUAL_PAUSE
    elif response.status_code == 429 or "rate limit" in _message(response):
        pause = _USUAL_PAUSE
    return None if pause is None else min(max(pause, 1.0), _LONGEST_PAUSE)


def _message(response: httpx2.Response) -> str:
    try:
        said = response.json()
        more = [one.get("message", "") for one in said.get("errors") or () if isinstance(one, dict)]
        return headline(" ".join([said["message"], *more]), 300)
    except (ValueError, KeyError, TypeError, AttributeError):
        return response.reason_phrase
