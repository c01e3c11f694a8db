"""Calls a forge's API: page by page, within its rate limit, and only for what has changed."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, MutableMapping
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar, cast

import httpx2
from cachetools import LRUCache, TTLCache
from pydantic import BaseModel, TypeAdapter, ValidationError

from wavelease.base.text import cut, listed
from wavelease.git.github_app import LoginError

T = TypeVar("T")

_TIMEOUT = 30
_MOST_PAGES = 50
# GitHub asks for this much when it says no more.
_USUAL_PAUSE, _LONGEST_PAUSE = 60.0, 3600.0
_MOST_KEPT = 50_000_000
_REMEMBERED_FOR = 600


class _Error(BaseModel):
    message: str
    type: str | None = None


class _Answer(BaseModel):
    data: dict[str, Any] | None = None
    errors: list[_Error] = []


class ForgeError(Exception):
    def __init__(self, message: str, status: int = 0, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after

    @property
    def refused(self) -> bool:
        """It has answered, and said no."""
        return 300 <= self.status < 500 and self.retry_after is None


class Host:
    """One for each forge, as all of its repositories share a rate limit."""

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self.url = url
        self.quiet_until = 0.0
        self.lock = threading.Lock()
        self.replies = LRUCache[str, httpx2.Response](
            _MOST_KEPT, lambda one: len(one.content) + 2_000
        )
        self.remembered: MutableMapping[Hashable, Any] = TTLCache(2_000, _REMEMBERED_FOR)
        self._headers = headers

    @cached_property
    def client(self) -> httpx2.Client:
        return httpx2.Client(headers=self._headers, timeout=_TIMEOUT)


class Rest:
    """With the login for one repository."""

    def __init__(self, host: Host, token: Callable[[], str]) -> None:
        self._host = host
        self._url = host.url
        self._token = token

    def call(
        self, method: str, path: str, reply: type[T], body: Mapping[str, object] | None = None
    ) -> T:
        return self._read(self.send(method, path, body), reply)

    def pages(self, path: str, reply: type[T], **query: str | int) -> Iterator[T]:
        """Pages are asked for by number: a link could lead the token to another host."""
        for number in range(1, _MOST_PAGES + 1):
            response = self.send("GET", path, query={**query, "page": number})
            yield (page := self._read(response, reply))
            total = response.headers.get("x-total-count", "")  # Gitea may give only this.
            has_more = total.isdigit() and number * int(query.get("limit", total)) < int(total)
            # A full page is "not modified" by the start of another.
            is_full = isinstance(page, list) and len(page) == query.get("per_page")
            if not (has_more or is_full or "next" in response.links):
                return
        raise ForgeError(f"{self._url}/{path} has more than {_MOST_PAGES} pages")

    def graphql(self, query: str, **variables: object) -> dict[str, Any]:
        url = f"{self._url.removesuffix('/v3')}/graphql"
        response = self._request("POST", url, json={"query": query, "variables": variables})
        if errors := (answer := self._read(response, _Answer)).errors:
            if any(one.type == "RATE_LIMITED" for one in errors):
                raise ForgeError(f"waits for the rate limit of {url}", 429, _USUAL_PAUSE)
            raise ForgeError(f"GitHub says: {listed(one.message for one in errors)}", 422)
        return answer.data or {}

    def remember(self, key: Hashable, find: Callable[[], T]) -> T:
        """For what cannot be asked for with an ETag."""
        with self._host.lock, suppress(KeyError):
            return cast(T, self._host.remembered[key])
        found = find()
        with self._host.lock:
            self._host.remembered[key] = found
        return found

    def if_allowed(self, key: Hashable, find: Callable[[], T]) -> T | None:
        """None for what this login, or the repository's plan, does not include."""
        with self._host.lock:
            if ("denied", key) in self._host.remembered:
                return None
        try:
            return find()
        except ForgeError as error:
            if not (error.refused and error.status in (403, 404)):
                raise
            return self.remember(("denied", key), lambda: None)

    def refusal_of(
        self, method: str, path: str, body: Mapping[str, object] | None = None
    ) -> str | None:
        """Why this login may not make such a call. One that is only invalid was allowed."""
        try:
            self.send(method, path, body)
        except ForgeError as error:
            if not error.refused:
                raise
            return str(error) if error.status in (401, 403, 404) else None
        return None

    def as_a_visitor(self, url: str, reply: type[T]) -> T | None:
        """From the forge's pages, with no login. None if it shows that to no visitor."""
        try:
            response = self._host.client.get(url)
        except httpx2.HTTPError as error:
            raise ForgeError(f"cannot reach {url}: {type(error).__name__}") from None
        if response.is_server_error or _pause_asked_for(response):
            raise ForgeError(f"GET {url} was answered {response.status_code}")
        return self._read(response, reply) if response.is_success else None

    def end_of(self, path: str, most: int) -> str:
        """Of a download. The client does not send the token after a redirect to another host."""
        kept, headers = b"", self._login()
        give_up = time.monotonic() + _TIMEOUT
        with (
            suppress(httpx2.HTTPError),
            self._host.client.stream(
                "GET", f"{self._url}/{path}", headers=headers, follow_redirects=True
            ) as reply,
        ):
            for piece in reply.raise_for_status().iter_bytes():
                kept = (kept + piece)[-most:]
                if time.monotonic() > give_up:
                    return ""
        return kept.decode("utf-8-sig", errors="replace")

    def send(
        self,
        method: str,
        path: str,
        body: Mapping[str, object] | None = None,
        query: Mapping[str, str | int] | None = None,
    ) -> httpx2.Response:
        url, host = f"{self._url}/{path}", self._host
        if method != "GET":
            return self._request(method, url, json=body)
        with host.lock:
            known = host.replies.get(key := f"{url} {query}")
        # GitHub does not count a call that is answered "not modified".
        unless = {"if-none-match": known.headers["etag"]} if known else {}
        response = self._request(method, url, unless, params=query)
        if known and response.status_code == httpx2.codes.NOT_MODIFIED:
            return known
        if "etag" in response.headers:
            with host.lock, suppress(ValueError):  # It is too large to keep.
                host.replies[key] = response
        return response

    def _request(
        self, method: str, url: str, headers: Mapping[str, str] | None = None, **more: Any
    ) -> httpx2.Response:
        self._require_allowance()
        try:
            headers = {**self._login(), **(headers or {})}
            response = self._host.client.request(method, url, headers=headers, **more)
        except httpx2.HTTPError as error:
            raise ForgeError(f"cannot reach {self._url}: {type(error).__name__}") from None
        if response.is_success or response.status_code == httpx2.codes.NOT_MODIFIED:
            return response
        if pause := _pause_asked_for(response):
            self._host.quiet_until = time.monotonic() + pause
            self._require_allowance()
        hint = "; check its token in WAVELEASE_FORGES" * (response.status_code in (401, 403, 404))
        if needed := response.headers.get("x-accepted-github-permissions"):
            hint += f", which needs {needed}" * bool(hint)
        what = f"{method} {url} was answered {response.status_code}"
        raise ForgeError(f"{what}: {_message(response)}{hint}", response.status_code)

    def _login(self) -> dict[str, str]:
        try:
            return {"authorization": f"Bearer {self._token()}"}
        except LoginError as error:
            raise ForgeError(str(error), 401 if error.status else 0) from None

    def _require_allowance(self) -> None:
        if (left := self._host.quiet_until - time.monotonic()) > 0:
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
        return cut(" ".join(" ".join([said["message"], *more]).split()), 800)
    except (ValueError, KeyError, TypeError, AttributeError):
        return response.reason_phrase
