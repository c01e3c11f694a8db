"""Calls the coordinator with `http.client`, which costs far less a call than httpx."""

import http.client
import select
from contextlib import suppress
from urllib.request import getproxies

import httpx2
from pydantic import ValidationError

from wavelease.api.operations.declaring import Call
from wavelease.client.transport import M, Transport, options, read, unreachable

_CONNECT_TIMEOUT = 5


class HttpClient:
    def __init__(self, url: str, token: str | None) -> None:
        given = options(url, token)
        self._url = url
        self._base: httpx2.URL = given["base_url"]
        self._prefix = self._base.raw_path.decode()
        self._headers = {"content-type": "application/json", **given["headers"]}
        self._tls = given["verify"] if self._base.scheme == "https" else None
        self._idle: list[http.client.HTTPConnection] = []

    def send(self, call: Call[M]) -> M:
        connection, body = self._connection(), call.sent.content()
        try:
            if connection.sock is None:
                connection.connect()
            connection.sock.settimeout(call.timeout)
            connection.request(call.method, self._prefix + call.path, body, self._headers)
            reply = connection.getresponse()
            content = reply.read()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            self._close_idle()
            raise unreachable(self._url, error) from None
        self._idle.append(connection)
        if reply.status == httpx2.codes.OK:
            with suppress(ValidationError):
                return call.returns.model_validate_json(content)
        request = httpx2.Request(call.method, self._base)
        return read(call, httpx2.Response(reply.status, content=content, request=request))

    def _close_idle(self) -> None:
        """If their host has vanished, each would cost a timeout, and three lose an attempt."""
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _connection(self) -> http.client.HTTPConnection:
        try:
            connection = self._idle.pop()
        except IndexError:
            host, port = self._base.raw_host.decode(), self._base.port
            if self._tls is None:
                return http.client.HTTPConnection(host, port or 80, _CONNECT_TIMEOUT)
            return http.client.HTTPSConnection(
                host, port or 443, timeout=_CONNECT_TIMEOUT, context=self._tls
            )
        if connection.sock:
            waiting = select.poll()
            waiting.register(connection.sock, select.POLLIN)
            if waiting.poll(0):  # An idle connection has nothing to say but that it is closed.
                connection.close()
        return connection


def connect(url: str, token: str | None) -> HttpClient | Transport:
    """Proxies are left to httpx."""
    by_proxy = options(url, token)["trust_env"] and getproxies()
    return Transport(url, token) if by_proxy else HttpClient(url, token)
