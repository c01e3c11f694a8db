"""A model provider that answers at once, or slowly. Usage: provider.py PORT."""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WORDS, PAUSE = 250, 0.02


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        size = len(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        usage = {"input_tokens": 200, "cache_read_input_tokens": size // 4}
        self._event("message_start", message={"usage": usage})
        for _ in range(WORDS if "slowly" in self.path else 1):
            time.sleep(PAUSE)
            self._event("content_block_delta", delta={"text": "word "}, at=time.monotonic())
        end = {"stop_reason": "end_turn"}
        self._event("message_delta", delta=end, usage={"output_tokens": WORDS})
        self._event("message_stop")
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _event(self, kind: str, **fields: object) -> None:
        event = f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), _Handler).serve_forever()
