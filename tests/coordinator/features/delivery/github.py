"""A stand-in for GitHub: real git, and an API whose requests and replies fit GitHub's description.

How it behaves, as against what it may say, is only our reading of GitHub's documentation.
"""

import json
import re
import subprocess
import threading
import traceback
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.coordinator.features.delivery.github_description import Operation
from tests.support.git_http import answer_as_git
from tests.support.repos import ENV

TOKEN = "dummy-token"
PAGE = 2
"""It gives fewer than are asked for, so that every list is paged."""
OPERATIONS = {
    "pulls/list": "_list_pulls",
    "pulls/create": "_create_pull",
    "pulls/get": "_get_pull",
    "pulls/update": "_update_pull",
    "pulls/list-reviews": "_list_reviews",
    "pulls/list-comments-for-review": "_list_comments",
    "checks/list-for-ref": "_list_check_runs",
    "repos/get-combined-status-for-ref": "_get_status",
    "repos/get-collaborator-permission-level": "_get_permission",
    "git/update-ref": "_update_ref",
}


@cache
def _operations():
    return list(map(Operation, OPERATIONS))


class Refusal(Exception):
    """With a status and a message."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if not self.path.startswith("/api/v3/"):
            return answer_as_git(self, self.server.folder, ENV)
        try:
            status, headers, body = self.server.answer(self)
        except Exception:  # noqa: BLE001
            self.server.faults.append(traceback.format_exc())
            status, headers, body = 500, {}, {}
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        return self.wfile.write(json.dumps(body).encode())

    do_POST = do_PATCH = do_GET

    def log_message(self, *_):
        pass


class GitHub(ThreadingHTTPServer):
    kind, token, logins = "github", TOKEN, ()

    def __init__(self, folder, seed):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.url = folder, f"http://127.0.0.1:{self.server_port}"
        self.location = self.push_url = f"{self.url}/team/shop.git"
        self.remote = seed.clone(folder / "team" / "shop.git", "--bare")
        self.faults, self.calls, self.limited = [], [], None
        self._pulls, self._reviews, self._checks = [], [], {}
        _operations()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
        assert not self.faults, self.faults[0]

    # What people and their CI do.

    def pulls(self):
        return [self._get_pull(pull["number"]) for pull in self._pulls]

    def report(self, commit, name, state, said=""):
        self._checks.setdefault(commit, {})[name] = state, said

    def review(self, number, who, approves=False, said="", comment=None):
        review = {"id": len(self._reviews) + 1, "user": {"login": who}, "body": said}
        review["state"] = "APPROVED" if approves else "CHANGES_REQUESTED"
        self._reviews.append((number, review, [{"path": "a", "body": comment}] * bool(comment)))

    def merge(self, number):
        pull = self._pulls[number - 1]
        self.remote.on_branch(pull["base"]["ref"], f"git merge --squash {pull['head']['ref']}")
        pull |= self._merged_as(self.remote.git("rev-parse", pull["base"]["ref"]))

    def close_pull(self, number):
        self._pulls[number - 1]["state"] = "closed"

    # The API.

    def answer(self, request):
        url, size = urlsplit(request.path), int(request.headers.get("content-length", 0))
        path, query = url.path.removeprefix("/api/v3"), dict(parse_qsl(url.query))
        body = json.loads(request.rfile.read(size)) if size else None
        ((operation, found),) = (
            (one, found)
            for one in _operations()
            if one.method == request.command and (found := re.fullmatch(one.pattern, path))
        )
        operation.check_request(query, body)
        self.calls.append(operation.name)
        if request.headers["authorization"] != f"Bearer {TOKEN}":
            return 401, {}, {"message": "Bad credentials"}
        if self.limited:
            return *self.limited, {"message": "API rate limit exceeded"}
        owner, repo, *ids = map(unquote, found.groups())
        assert (owner, repo) == ("team", "shop")
        try:
            values = getattr(self, OPERATIONS[operation.name])(*ids, *[body] * bool(body))
            values, has_more = _page(values, int(query.get("page", 1)))
            status, reply = operation.reply(values)
        except Refusal as refusal:
            status, has_more = refusal.args[0], False
            reply = {"message": refusal.args[1], "documentation_url": self.url}
        operation.check_reply(status, reply)
        return status, {"link": f'<{self.url}/next>; rel="next"'} if has_more else {}, reply

    def _list_pulls(self):
        return [pull for pull in self.pulls() if pull["state"] == "open"]

    def _create_pull(self, body):
        if any(pull["head"]["ref"] == body["head"] for pull in self._list_pulls()):
            raise Refusal(422, "A pull request already exists")
        number, head = len(self._pulls) + 1, {"ref": body.pop("head"), "repo": {"id": 1}}
        link = f"{self.url}/team/shop/pull/{number}"
        self._pulls.append({"number": number, "html_url": link, "state": "open", "head": head})
        return self._update_pull(number, body)

    def _get_pull(self, number):
        pull = self._pulls[int(number) - 1]
        if pull["state"] == "open" and self._contains(pull["base"]["ref"], pull["head"]["ref"]):
            pull |= self._merged_as(self.remote.git("rev-parse", pull["head"]["ref"]))
        return pull

    def _update_pull(self, number, body):
        self._pulls[int(number) - 1] |= {**body, "base": {"ref": body["base"], "repo": {"id": 1}}}
        return self._get_pull(number)

    def _list_reviews(self, number):
        return [review for of, review, _ in self._reviews if of == int(number)]

    def _list_comments(self, _, review_id):
        return self._reviews[int(review_id) - 1][2]

    def _list_check_runs(self, commit):
        return {
            "check_runs": [
                {"name": name, "conclusion": None if state == "pending" else state}
                | {"output": {"summary": said}}
                for name, (state, said) in self._checks.get(commit, {}).items()
                if "/" not in name
            ]
        }

    def _get_status(self, commit):
        """A name with a slash stands for a service that uses the older kind of check."""
        return {
            "statuses": [
                {"context": name, "state": state, "description": said}
                for name, (state, said) in self._checks.get(commit, {}).items()
                if "/" in name
            ]
        }

    def _get_permission(self, login):
        return {"permission": "write" if login == "writer" else "read"}

    def _update_ref(self, ref, body):
        if not (body["force"] or self._contains(body["sha"], ref)):
            raise Refusal(422, "Update is not a fast forward")
        self.remote.git("update-ref", f"refs/{ref}", body["sha"])
        return {"ref": f"refs/{ref}", "object": {"sha": body["sha"]}}

    def _contains(self, commit, ancestor):
        asked = ["git", "merge-base", "--is-ancestor", ancestor, commit]
        return subprocess.run(asked, cwd=self.remote.path, env=ENV).returncode == 0

    def _merged_as(self, commit):
        return {"state": "closed", "merged_at": "2000-01-01T00:00:00Z", "merge_commit_sha": commit}


def _page(values, number):
    if isinstance(values, list):
        return values[(number - 1) * PAGE : number * PAGE], len(values) > number * PAGE
    for key in values.keys() & {"check_runs", "statuses"}:
        items, has_more = _page(values[key], number)
        return {key: items}, has_more
    return values, False
