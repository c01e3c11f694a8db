"""Someone at the board, over plain HTTP."""

import html
import re

from fastapi.testclient import TestClient

from coordinator.access import tokens
from coordinator.doors import create_app
from wavelease.api.wire import TokenRequest


class Visitor:
    def __init__(self, desk, kind="human", tenant=None, signed_in=True, token=None):
        request = TokenRequest(name=kind, kind=kind, tenant=tenant)
        self.token = token or desk.do(tokens.create, request).token
        self.http = TestClient(create_app(desk.backend), follow_redirects=False)
        if signed_in:
            assert self.http.post("/sign-in", data={"token": self.token}).status_code == 303

    @property
    def key(self):
        return re.search(r'name="key" value="(\w+)"', self.html("/"))[1]

    def html(self, path, **query):
        response = self.http.get(path, params=query or None)
        assert response.status_code == 200, response.text
        return response.text

    def read(self, path, **query):
        """The words on a page."""
        main = self.html(path, **query).partition("<main")[2].partition(">")[2]
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", main)).split())

    def send(self, path, **fields):
        return self.http.post(path, data={"key": self.key, **fields})
