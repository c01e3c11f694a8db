"""Servers on loopback that notifications are sent to."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Message

from wavelease.local.ports import free_port


class WebhookReceiver(ThreadingHTTPServer):
    """Refuses its first `failures` requests."""

    def __init__(self, failures=0):
        requests = self.requests = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                requests.append((dict(self.headers), body))
                self.send_response(503 if len(requests) <= failures else 204)
                self.end_headers()

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Mailbox(Message):
    def __enter__(self):
        self.messages, port = [], free_port()
        self.url = (
            f"mailto://127.0.0.1:{port}?from=fleet@example.com&to=ops@example.com&format=text"
        )
        self._server = Controller(self, "127.0.0.1", port, server_hostname="localhost")
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()

    def handle_message(self, message):
        self.messages.append(message)
