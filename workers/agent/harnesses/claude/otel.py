"""Receives one agent's OpenTelemetry log records, on loopback."""

import secrets
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

from workers.agent.harnesses.lines import Event, parse

_MAX_BODY = 20_000_000


@contextmanager
def receiving(on_record: Callable[[Event], None]) -> Iterator[dict[str, str]]:
    """Gives the variables that point an exporter here. Each record arrives as its attributes."""
    path = f"/{secrets.token_urlsafe(16)}"

    class Handler(BaseHTTPRequestHandler):
        timeout = 2

        def do_POST(self) -> None:
            size = min(int(self.headers.get("content-length", 0)), _MAX_BODY)
            for record in _records(parse(self.rfile.read(size))) if self.path == path else ():
                on_record(record)
            self.send_response(200)
            self.send_header("content-length", "0")
            self.end_headers()

        def log_message(self, format: str, *args: object) -> None:
            pass

    class Server(socketserver.ThreadingTCPServer):
        def handle_error(self, *_: object) -> None:
            """An agent that is stopped breaks off. The caller has the turn's totals to go by."""

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield {
                "OTEL_LOGS_EXPORTER": "otlp",
                "OTEL_EXPORTER_OTLP_LOGS_PROTOCOL": "http/json",
                "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": f"http://127.0.0.1:{server.server_address[1]}{path}",
                "OTEL_LOGS_EXPORT_INTERVAL": "20",
            }
        finally:
            server.shutdown()


def _records(export: Event) -> Iterator[Event]:
    for resource in export.get("resourceLogs", ()):
        for scope in resource.get("scopeLogs", ()):
            for record in scope.get("logRecords", ()):
                pairs = record.get("attributes", ())
                yield {pair["key"]: next(iter(pair["value"].values()), None) for pair in pairs}
