"""A desk behind a real HTTP server."""

import threading

import uvicorn

from coordinator.access import tokens
from coordinator.doors import create_app
from tests.support.fleet import clean_environment
from tests.support.mcp import Door, over_http, over_stdio
from wavelease import Client
from wavelease.api.wire import TokenRequest
from wavelease.local.ports import listen


class Served:
    def __init__(self, desk, folder):
        self.desk, self._folder, self._tokens, self._open = desk, folder, {}, []
        socket = listen("127.0.0.1", 0)
        self.port = socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._server = uvicorn.Server(uvicorn.Config(create_app(desk.backend), log_config=None))
        self._thread = threading.Thread(target=self._server.run, args=([socket],))
        self._thread.start()

    def token(self, name="ada", kind="human"):
        if name not in self._tokens:
            self._tokens[name] = self.desk.do(
                tokens.create, TokenRequest(name=name, kind=kind)
            ).token
        return self._tokens[name]

    def env(self, token=None):
        return {"WAVELEASE_URL": self.url, "WAVELEASE_TOKEN": token or self.token()}

    def client(self, *who):
        self._open.append(Client(self.url, self.token(*who)))
        return self._open[-1]

    def door(self, token=None, role="telemetry", repo=None):
        self._open.append(Door(over_http(role, token or self.token(), [self.port], repo)))
        return self._open[-1]

    def bridge(self, folder, token=None):
        env = clean_environment(self._folder, home=self._folder / "editor") | self.env(token)
        self._open.append(Door(over_stdio("telemetry", env, folder)))
        return self._open[-1]

    def close(self):
        for one in self._open:
            one.close()
        self._server.should_exit = True
        self._thread.join()
