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
from tests.support.model_wire import Refuse, Say, Tokens

KEY = "dummy-key-for-the-scripted-model"
_TASK = re.compile(r"# Your task: ([\w.-]+)")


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
        self._scripts = {}
        self._numbers = itertools.count(1)
        self._closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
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
        if KEY not in f"{headers.get('authorization')} {headers.get('x-api-key')}":
            return wire.refusal(Refuse(401))
        step = self._next_step(request, body)
        if isinstance(step, Wait):
            step.reached.set()
            while not (step.event.wait(0.05) or self._closed.is_set()):
                pass
            step = step.then
        if isinstance(step, Refuse):
            return wire.refusal(step)
        # No two replies have the same usage, so that one counted twice or not at all shows.
        number = next(self._numbers)
        usage = Tokens(input=1000 + number, cached=500, output=100 + number)
        self.sent.append(usage)
        return wire.stream(request, step, usage, number)

    def _next_step(self, request, body):
        conversation = json.dumps(request.get("messages") or request.get("input"))
        aliases = _TASK.findall(conversation)
        if not (aliases and request.get("tools")):
            return Say("A title")  # One of the calls that a CLI makes on the side.
        self.requests[aliases[0]].append(body)
        steps = self._scripts[aliases[0]]
        return steps.popleft() if len(steps) > 1 else steps[0]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        path = self.path.partition("?")[0]
        if path.endswith(("/messages", "/responses")):
            self._send(*self.server.model.reply(path, body, self.headers))
        else:
            self.do_GET()

    def do_GET(self):
        self._send(404, {}, b"{}")

    def do_CONNECT(self):
        """The agents have this server as their proxy, so that they reach no other."""
        self._send(403, {}, b"")

    def _send(self, status, headers, body):
        try:
            self.send_response(status)
            for name, value in {**headers, "content-length": len(body)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            pass  # The agent was stopped.

    def log_message(self, *_):
        pass
