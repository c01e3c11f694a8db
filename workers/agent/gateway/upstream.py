"""The way to one provider: its address, its login, and the proxy in between."""

import subprocess
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import httpx2
from anyio import Lock
from anyio.to_thread import run_sync

from wavelease.base.text import headline
from wavelease.base.variables import CERTIFICATES
from wavelease.client.transport import is_loopback
from wavelease.harness import STAND_IN_HEADER, HarnessError, Provider
from workers.agent.gateway.providers import bearer, keys_of
from workers.agent.process.output import Masker

OF_ONE_HOP = {
    *("host", "connection", "keep-alive", "transfer-encoding", "content-length", "expect", "te"),
    *("upgrade", "proxy-authorization", "proxy-connection"),
}
LOGIN_HEADERS = ("authorization", "x-api-key", "api-key")
_LONGEST_SILENCE = 900
_KEY_LASTS, _KEY_COMMAND_TIMEOUT = 300, 60


class Upstream:
    def __init__(self, provider: Provider, variables: Mapping[str, str], mask: Masker) -> None:
        """Raises `HarnessError` for an address, a proxy or a certificate that cannot be used."""
        self.provider = provider
        self._mask = mask
        self._own = variables
        self._given = _GivenKey()
        mask.add(keys_of(provider))
        try:
            self._base = httpx2.URL(provider.url.strip())
            if self._base.scheme not in ("http", "https") or not self._base.host:
                raise ValueError("its base URL must look like https://HOST")
            files = tuple(filter(None, map(variables.get, CERTIFICATES)))
            self._client = _client(_proxy_to(self._base, variables), files)
        except (ValueError, OSError, ImportError, httpx2.InvalidURL) as error:
            why = f"the provider for {provider.api} cannot be called: {error}"
            raise HarnessError(why, "unavailable") from None
        self.name = self._base.netloc.decode()

    async def send(
        self, method: str, target: str, headers: Iterable[tuple[str, str]], content: bytes
    ) -> httpx2.Response:
        """`target` is a path and a query. The reply's content is yet to be read."""
        dropped = {
            *OF_ONE_HOP,
            STAND_IN_HEADER,
            *(() if self.provider.passes_login else LOGIN_HEADERS),
        }
        sent = httpx2.Headers([pair for pair in headers if pair[0] not in dropped], "latin-1")
        sent.update({**self.provider.headers, **await self._login(), "accept-encoding": "identity"})
        if content or method == "POST":
            sent["content-length"] = str(len(content))
        body = _once([content]) if content else None
        request = httpx2.Request(method, self._address(target), headers=sent, content=body)
        request.extensions["timeout"] = self._client.timeout.as_dict()
        del content
        reply = await self._client.send(request, stream=True)
        if reply.status_code == httpx2.codes.UNAUTHORIZED:
            self._given.until = 0
        return reply

    def _address(self, target: str) -> httpx2.URL:
        """Clients differ in whether they add `/v1` to their base URL, and users in giving it."""
        base, _, own_query = self._base.raw_path.decode().partition("?")
        if self.provider.api == "openai":
            path = base.rstrip("/") + (target[3:] if target.startswith("/v1/") else target)
        else:
            version = "" if target.startswith(("/v1/", "/api/")) else "/v1"
            path = base.rstrip("/").removesuffix("/v1") + version + target
        path += own_query and ("&" if "?" in path else "?") + own_query
        return self._base.copy_with(raw_path=path.encode("latin-1"))

    async def _login(self) -> dict[str, str]:
        if not self.provider.key_command:
            return {}
        async with (given := self._given).lock:
            if time.monotonic() > given.until:
                given.key = await run_sync(self._ask_for_key, abandon_on_cancel=True)
                given.until = time.monotonic() + _KEY_LASTS
                self._mask.add([given.key])
        return {"x-api-key": given.key, **bearer(given.key)}

    def _ask_for_key(self) -> str:
        try:
            done = subprocess.run(
                ["/bin/sh", "-c", self.provider.key_command],
                env=self._own,
                cwd=Path(self._own.get("HOME", "/")),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_KEY_COMMAND_TIMEOUT,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise HarnessError(f"the command for the key failed: {error}", "unavailable") from None
        if done.returncode or len(done.stdout.split()) != 1:
            why = f"the command for the key gave none: {headline(done.stderr, 300)}"
            raise HarnessError(why, "unavailable")
        return done.stdout.strip()


@dataclass
class _GivenKey:
    key: str = field(default="", repr=False)
    until: float = 0
    lock: Lock = field(default_factory=Lock)


async def _once(pieces: list[bytes]) -> AsyncIterator[bytes]:
    """A request would keep plain bytes for as long as its reply lasts."""
    yield pieces.pop()


def _proxy_to(url: httpx2.URL, variables: Mapping[str, str]) -> str | None:
    def setting(kind: str) -> str:
        return variables.get(f"{kind}_proxy") or variables.get(f"{kind.upper()}_PROXY", "")

    spared = proxy_bypass_environment(url.netloc.decode(), {"no": setting("no")})
    if spared or is_loopback(str(url)) or not (proxy := setting(url.scheme) or setting("all")):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


@lru_cache(maxsize=16)
def _client(proxy: str | None, certificates: tuple[str, ...]) -> httpx2.AsyncClient:
    trust = httpx2.create_ssl_context()
    for path in map(Path, certificates):
        if path.is_file():
            trust.load_verify_locations(path)
    return httpx2.AsyncClient(
        proxy=proxy,
        verify=trust,
        trust_env=False,
        timeout=httpx2.Timeout(_LONGEST_SILENCE, connect=15),
        limits=httpx2.Limits(
            max_connections=None, max_keepalive_connections=32, keepalive_expiry=30
        ),
    )
