"""Passes an attempt's own calls on to the coordinator, with its secrets taken out.

The attempt gets this relay's address and a stand-in token, so its calls have no other way there.
"""

import json
import secrets
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from http.server import BaseHTTPRequestHandler
from typing import Any

import httpx2

from wavelease.api.wire import ATTEMPT_TOKEN_PREFIX
from wavelease.client.transport import options
from workers.agent.process.output import masked_json

Redact = Callable[[str], str]

_MAX_BODY = 64_000_000
_LONGEST_CALL = 900
_OF_ONE_HOP = {"host", "connection", "keep-alive", "transfer-encoding", "expect", "origin"}


class Relay:
    def __init__(self, coordinator: str) -> None:
        self.coordinator = coordinator.strip().rstrip("/")
        self.attempts: dict[str, tuple[str, Redact]] = {}
        """By stand-in token."""

    @contextmanager
    def serving(self, token: str, redact: Redact) -> Iterator[tuple[str, str]]:
        """Gives the address and the token that the attempt is to use."""
        stand_in = ATTEMPT_TOKEN_PREFIX + secrets.token_urlsafe(32)
        self.attempts[stand_in] = token, redact
        try:
            yield self._url, stand_in
        finally:
            del self.attempts[stand_in]

    @cached_property
    def client(self) -> httpx2.Client:
        timeout = httpx2.Timeout(_LONGEST_CALL, connect=5)
        return httpx2.Client(**options(self.coordinator, None), timeout=timeout)

    @cached_property
    def _url(self) -> str:
        server = _Server(("127.0.0.1", 0), _Handler)
        server.relay = self
        threading.Thread(target=server.serve_forever, args=(3600,), daemon=True).start()
        return f"http://127.0.0.1:{server.server_address[1]}"


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024
    relay: Relay

    def handle_error(self, *_: object) -> None:
        """The connection is closed, as a coordinator that is away would close it."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = _LONGEST_CALL
    server: _Server

    def forward(self) -> None:
        relay, self.close_connection = self.server.relay, True
        given = self.headers.get("authorization", "").rpartition(" ")[2]
        token, redact = relay.attempts.get(given, (given, str))
        body = _redacted(self._body(), redact)
        headers = {
            name.lower(): redact(value)
            for name, value in self.headers.items()
            if name.lower() not in {*_OF_ONE_HOP, "content-length", "authorization"}
        }
        headers |= {"authorization": f"Bearer {token}"} if token else {}
        headers.setdefault("accept-encoding", "identity")
        url = f"{relay.coordinator}/{redact(self.path).lstrip('/')}"
        with relay.client.stream(self.command, url, content=body, headers=headers) as reply:
            self.send_response_only(reply.status_code)
            for name, value in reply.headers.multi_items():
                if name not in _OF_ONE_HOP:
                    self.send_header(name, value)
            self.send_header("connection", "close")
            self.end_headers()
            for piece in reply.iter_raw():
                self.wfile.write(piece)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = forward

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _body(self) -> bytes:
        if "chunked" not in self.headers.get("transfer-encoding", ""):
            return self._read(int(self.headers.get("content-length", 0)), _MAX_BODY)
        body = bytearray()
        while size := int(self.rfile.readline(100).partition(b";")[0], 16):
            body += self._read(size, _MAX_BODY - len(body))
            self.rfile.readline(2)
        self.rfile.readline(2)
        return bytes(body)

    def _read(self, size: int, most: int) -> bytes:
        if not 0 <= size <= most:
            self.send_error(httpx2.codes.REQUEST_ENTITY_TOO_LARGE)
            raise ValueError("the body is too large")
        return self.rfile.read(size)


def _redacted(body: bytes, redact: Redact) -> bytes:
    try:
        return json.dumps(masked_json(json.loads(body), redact)).encode()
    except (ValueError, RecursionError):
        return redact(body.decode("latin-1")).encode("latin-1")
