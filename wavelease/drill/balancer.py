"""Spreads requests over the drill's coordinators, and loses a reply when it is told to."""

import http.client
import itertools
import json
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Balancer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, ports: Sequence[int]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.ports = ports
        self.turns = itertools.count()
        self.to_lose: dict[str, threading.Event] = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def lose_a_reply(self, to: str, patience: float) -> bool:
        """To the next submission, or worker's call with such a request. False if none came."""
        self.to_lose[to] = lost = threading.Event()
        lost.wait(patience)
        return self.to_lose.pop(to, None) is None

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: object) -> None:
        """Connections break all the time here."""


class _Handler(BaseHTTPRequestHandler):
    server: Balancer

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        ports, turn = self.server.ports, next(self.server.turns)
        for offset in range(len(ports)):
            # Only a request that has reached nobody is offered to the next.
            with suppress(ConnectionRefusedError):
                return self._pass_on(ports[(turn + offset) % len(ports)], body)
        return self.send_error(502)

    do_POST = do_PUT = do_GET

    def _pass_on(self, port: int, body: bytes) -> None:
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            connection.request(self.command, self.path, body, dict(self.headers))
            reply = connection.getresponse()
            content = reply.read()
        committed = self.command == "POST" and reply.status < 300
        kinds = json.loads(body) if self.path.endswith("/exchange") else [self.path.split("/")[-1]]
        for kind in kinds if committed else ():
            if lost := self.server.to_lose.pop(kind, None):
                lost.set()
                return
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_: object) -> None:
        pass
