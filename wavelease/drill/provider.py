"""The drill's model provider. It bills all that a call lets it, and keeps its own account."""

import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random

_INPUT_TOKENS = 1_000
_BROKEN_OFF, _REFUSED = 0.1, 0.05


class Provider(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, seed: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = f"drill-{secrets.token_hex(16)}"
        self.billed: list[tuple[str, int]] = []
        """Each call's run, and its tokens."""
        self.random = Random(f"provider {seed}")
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: object) -> None:
        """A worker was killed in mid-call."""


class _Handler(BaseHTTPRequestHandler):
    server: Provider

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        fate = self.server.random.random()
        if self.path != "/v1/messages" or self.headers["x-api-key"] != self.server.key:
            self.send_error(404)
            return
        if fate < _REFUSED:
            self.send_error(529)
            return
        output = request["max_tokens"]
        self.server.billed.append((request["system"], _INPUT_TOKENS + output))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self._event("message_start", message={"usage": {"input_tokens": _INPUT_TOKENS}})
        if fate > _REFUSED + _BROKEN_OFF:
            end = {"stop_reason": "end_turn"}
            self._event("message_delta", delta=end, usage={"output_tokens": output})
            self._event("message_stop")

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _event(self, kind: str, **fields: object) -> None:
        self.wfile.write(f"data: {json.dumps({'type': kind, **fields})}\n\n".encode())
