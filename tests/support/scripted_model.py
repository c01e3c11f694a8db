"""A model that follows a script, behind Anthropic's and OpenAI's streaming APIs on loopback.

It stands in for the paid APIs, and for nothing else: the CLIs that call it are the real ones.
"""

import itertools
import json
import re
import threading
from collections import defaultdict, deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import model_wire
from tests.support.model_wire import Long, Raw, Refuse, Say, Tokens

KEY = "dummy-key-for-the-scripted-model"
OF_COMMANDS = "plain-model"
_TASK = re.compile(r"# Your task: ([\w.-]+(?::[\w./-]+)?)")
_IN_A_PROMPT = re.compile(_TASK.pattern + r"\\n")


@dataclass
class Wait:
    """Holds the reply back until `event` is set."""

    then: object
    event: threading.Event = field(default_factory=threading.Event)
    reached: threading.Event = field(default_factory=threading.Event)


class ScriptedModel:
    def __init__(self):
        self.requests = defaultdict(list)
        """Each task's requests, as the JSON text that arrived."""
        self.sent = []
        """The usage in each reply."""
        self.calls = []
        """The target, the headers and the body of every request."""
        self.keys = {KEY}
        self.counts_input = False
        """Whether it has a free endpoint for that."""
        self._scripts = {}
        self._numbers = itertools.count(1)
        self._closed = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def script(self, alias, *steps):
        """One step for each model call of that task. The last one repeats."""
        self._scripts[alias] = deque(steps)

    @property
    def tokens(self):
        return sum(sum(usage) for usage in self.sent)

    def close(self):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def reply(self, path, body, headers):
        """The status, the headers and the body."""
        request = json.loads(body)
        wire = model_wire.for_path(path)
        logins = f"{headers.get('authorization')} {headers.get('x-api-key')}"
        if not self.keys.intersection(logins.split()):
            return wire.refusal(Refuse(401, f"this is no key: {logins}"))
        step = self._next_step(request, body)
        if isinstance(step, Wait):
            step.reached.set()
            while not (step.event.wait(0.05) or self._closed.is_set()):
                pass
            step = step.then
        if isinstance(step, Refuse):
            return wire.refusal(step)
        if isinstance(step, Raw):
            return 200, {"content-type": step.kind}, step.pieces
        # No two replies have the same usage, so that one counted twice or not at all shows.
        number = next(self._numbers)
        step, length = (step.then, step.tokens) if isinstance(step, Long) else (step, 100 + number)
        output = min(length, model_wire.limit_of(request) or length)
        usage = Tokens(input=1000 + number % 100, cached=500, output=output)
        self.sent.append(usage)
        return wire.reply(request, step, usage, number, output < length)

    def _next_step(self, request, body):
        conversation = json.dumps(request.get("messages") or request.get("input"))
        aliases = _TASK.findall(conversation)
        if not (aliases and (request.get("tools") or request["model"] == OF_COMMANDS)):
            return Say("A title")  # One of the calls that a CLI makes on the side.
        # A follow-up or a fix goes on in the conversation of an earlier task.
        alias = (_IN_A_PROMPT.findall(conversation) or aliases)[-1]
        self.requests[alias].append(body)
        steps = self._scripts[re.sub(r"-at-[0-9a-f]{7}$", "", alias)]  # A stale verdict's checker.
        return steps.popleft() if len(steps) > 1 else steps[0]


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        path, model = self.path.partition("?")[0], self.server.model
        model.calls.append((self.path, self.headers, body))
        if model_wire.for_path(path):
            self._send(*model.reply(path, body, self.headers))
        elif path.endswith(("/count_tokens", "/input_tokens")) and model.counts_input:
            self._send(200, {}, b'{"input_tokens": 1600}')
        else:
            self._send(404, {}, b"{}")

    def do_GET(self):
        self.server.model.calls.append((self.path, self.headers, ""))
        self._send(404, {}, b"{}")

    def do_CONNECT(self):
        """The agents have this server as their proxy, so that they reach no other."""
        self._send(403, {}, b"")

    def _send(self, status, headers, body):
        try:
            self.send_response(status)
            size = {"content-length": len(body)} if isinstance(body, bytes) else {}
            for name, value in {**headers, **size}.items():
                self.send_header(name, str(value))
            self.end_headers()
            for piece in [body] if size else body:
                self.wfile.write(piece)
        except ConnectionError:
            pass  # The agent was stopped.

    def log_message(self, *_):
        pass
