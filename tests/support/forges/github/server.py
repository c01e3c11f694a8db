"""Logins, permissions, versions, ETags, paging and the rate limit."""

import base64
import hashlib
import json
import re
import secrets
import threading
import time
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import jwt

from tests.support.forges.github.ci import Ci
from tests.support.forges.github.description import Operation, Refusal
from tests.support.forges.github.issues import Issues
from tests.support.forges.github.merging import Merging
from tests.support.forges.github.pulls import Pulls
from tests.support.git_http import answer_as_git
from tests.support.repos import ENV

TOKEN = "dummy-token"
PAGE = 2
"""It gives fewer than are asked for, so that every list is paged."""
OPERATIONS = {
    "apps/get-repo-installation": ("_get_installation", None),
    "apps/create-installation-access-token": ("_create_token", None),
    **Pulls.operations,
    **Ci.operations,
    **Issues.operations,
    **Merging.operations,
}
"""Each with its method, and the permission that a fine-grained token needs for it."""


@cache
def _operations():
    return list(map(Operation, OPERATIONS))


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        try:
            with self.server.one_at_a_time:
                answer = self.server.answer(self)
        except Exception:  # noqa: BLE001
            self.server.faults.append(traceback.format_exc())
            answer = 500, {}, {}
        if answer is None:
            return answer_as_git(self, self.server.folder, ENV)
        status, headers, body = answer
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        with suppress(ConnectionError):  # Its caller was killed.
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())
        return None

    do_POST = do_PATCH = do_PUT = do_GET

    def log_message(self, *_):
        pass


class GitHub(ThreadingHTTPServer, Pulls, Ci, Issues, Merging):
    kind, token, issues_token, logins = "github", TOKEN, TOKEN, ()

    def __init__(self, folder, seed):
        super().__init__(("127.0.0.1", 0), _Handler)
        for part in (Pulls, Ci, Issues, Merging):
            part.__init__(self)
        self.folder, self.url = folder, f"http://127.0.0.1:{self.server_port}"
        self.location = self.push_url = f"{self.url}/team/shop.git"
        self.remote = seed.clone(folder / "team" / "shop.git", "--bare")
        self.faults, self.limited, self.one_at_a_time = [], None, threading.RLock()
        self.calls = []
        """Those that count toward a rate limit."""
        self.denied = set()
        """Permissions that the token lacks."""
        self.app_key = None
        """If set, the repository is private, and its App has this public key."""
        self.expiries, self.token_lasts = {TOKEN: float("inf")}, 3600
        _operations()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
        assert not self.faults, self.faults[0]

    def answer(self, request):
        """None for what git is to answer."""
        url, login = (
            urlsplit(request.path),
            request.headers.get("authorization", "").partition(" ")[2],
        )
        if url.path.startswith("/logs/"):
            assert not login, "the token followed a redirect"
            return 200, {}, self.logs[int(url.path.removeprefix("/logs/"))].encode()
        if not url.path.startswith("/api/"):
            password = base64.b64decode(login).decode().partition(":")[2]
            if self.app_key and not self._is_valid(password):
                return 401, {"www-authenticate": "Basic realm=git"}, b""
            return (
                (403, {}, b"") if "push" in self.denied and "receive-pack" in request.path else None
            )
        size = int(request.headers.get("content-length", 0))
        body = json.loads(request.rfile.read(size)) if size else None
        if url.path == "/api/graphql":
            self.calls.append("graphql")
            return 200, {}, self.graphql(body)
        return self._answer_rest(request, url, body, login)

    def _answer_rest(self, request, url, body, login):
        path, query = url.path.removeprefix("/api/v3"), dict(parse_qsl(url.query))
        ((operation, found),) = (
            (one, found)
            for one in _operations()
            if one.method == request.command and (found := re.fullmatch(one.pattern, path))
        )
        operation.check_request(query, body)
        self.calls.append(operation.name)
        method, needs = OPERATIONS[operation.name]
        if not (self._is_valid(login) if needs else self._is_the_app(login)):
            return 401, {}, {"message": "Bad credentials"}
        if self.limited:
            return *self.limited, {"message": "API rate limit exceeded"}
        if needs in self.denied:
            message = "Resource not accessible by personal access token"
            return 403, {"x-accepted-github-permissions": needs}, {"message": message}
        ids = [unquote(v) for name, v in found.groupdict().items() if name not in ("owner", "repo")]
        assert found.groupdict().get("repo", "shop") == "shop"
        if "head_sha" in query:
            ids.append(query["head_sha"])
        try:
            values = getattr(self, method)(*ids, *[body] * bool(body))
            if isinstance(values, str):
                return 302, {"location": values}, b""
            values, has_more = _page(values, int(query.get("page", 1)))
            status, reply = operation.reply(values)
        except Refusal as refusal:
            reply = {"message": refusal.args[1], "documentation_url": self.url}
            operation.check_reply(refusal.args[0], reply)
            return refusal.args[0], {}, reply
        if request.headers["x-github-api-version"] != "2022-11-28":
            reply = reply.replace('"merge_commit_sha"', '"gone"')
        headers = {"link": f'<{self.url}/next>; rel="next"'} if has_more else {}
        if (request.command, status) == ("GET", 200):
            text = f"{reply} {has_more} {login}"
            headers["etag"] = f'W/"{hashlib.sha256(text.encode()).hexdigest()}"'
            if request.headers["if-none-match"] == headers["etag"]:
                self.calls.pop()
                return 304, {}, b""
        return status, headers, reply.encode()

    def _is_valid(self, token):
        return self.expiries.get(token, 0) > time.time()

    def _is_the_app(self, proof):
        with suppress(jwt.PyJWTError):
            claims = jwt.decode(proof, self.app_key, ["RS256"], issuer="7")
            return claims["exp"] <= time.time() + 600
        return False

    def _get_installation(self):
        return {"id": 5, "account": None}

    def _create_token(self, installation, body):
        assert (installation, body) == ("5", {"repositories": ["shop"]})
        self.expiries[token := f"ghs_{secrets.token_hex(8)}"] = end = time.time() + self.token_lasts
        return {"token": token, "expires_at": datetime.fromtimestamp(end, UTC).isoformat()}


def _page(values, number):
    if isinstance(values, list):
        return values[(number - 1) * PAGE : number * PAGE], len(values) > number * PAGE
    for key in values.keys() & {"check_runs", "statuses", "workflow_runs", "jobs", "workflows"}:
        items, has_more = _page(values[key], number)
        return {key: items}, has_more
    return values, False
