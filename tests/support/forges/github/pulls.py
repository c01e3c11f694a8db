"""Pull requests, and what people say on them."""

import itertools
import subprocess

from tests.support.forges.github.description import Refusal
from tests.support.repos import ENV


class Pulls:
    operations = {
        "pulls/list": ("_list_pulls", "pull_requests=read"),
        "pulls/create": ("_create_pull", "pull_requests=write"),
        "pulls/get": ("_get_pull", "pull_requests=read"),
        "pulls/update": ("_update_pull", "pull_requests=write"),
        "pulls/list-reviews": ("_list_reviews", "pull_requests=read"),
        "pulls/list-review-comments": ("_list_line_comments", "pull_requests=read"),
        "issues/list-comments": ("comments", "pull_requests=read"),
        "repos/get-collaborator-permission-level": ("_get_permission", "metadata=read"),
    }

    def __init__(self):
        self._pulls, self._reviews, self._on_lines, self._comments = [], [], [], []
        self._resolved, self._ids = set(), itertools.count(5_000_000_001)

    def pulls(self):
        with self.one_at_a_time:
            return [self._get_pull(pull["number"]) for pull in self._pulls]

    def review(self, number, who, approves=False, said="", comment=None):
        """With `approves=None`, it only comments. The comment is on the first line of `a`."""
        states = {True: "APPROVED", False: "CHANGES_REQUESTED", None: "COMMENTED"}
        self._reviews.append(
            (number, review := self._said(who, said) | {"state": states[approves]})
        )
        if comment:
            where = {"path": "a", "line": 1, "pull_request_review_id": review["id"]}
            self._on_lines.append((number, self._said(who, comment) | where))

    def resolve_threads(self, number):
        self._resolved |= {one["id"] for one in self._list_line_comments(number)}

    def comment(self, number, who, said):
        self._comments.append((number, self._said(who, said)))

    def comments(self, number):
        return [one for of, one in self._comments if of == int(number)]

    def close_pull(self, number):
        self._pulls[number - 1]["state"] = "closed"

    def _said(self, who, body):
        user = {"login": who, "type": "Bot" if who.endswith("[bot]") else "User"}
        return {"id": next(self._ids), "user": user, "body": body}

    def _list_pulls(self):
        found = (pull for pull in self.pulls() if pull["state"] == "open")
        return [{k: v for k, v in pull.items() if k != "mergeable_state"} for pull in found]

    def _create_pull(self, body):
        if body["head"] == body["base"]:
            raise Refusal(422, f"No commits between {body['base']} and {body['head']}")
        if any(pull["head"]["ref"] == body["head"] for pull in self._list_pulls()):
            raise Refusal(422, "A pull request already exists")
        number, head = len(self._pulls) + 1, {"ref": body.pop("head"), "repo": {"id": 1}}
        link = f"{self.url}/team/shop/pull/{number}"
        self._pulls.append({"number": number, "html_url": link, "state": "open", "head": head})
        return self._update_pull(number, body)

    def _get_pull(self, number):
        pull = self._pulls[int(number) - 1]
        if pull["state"] != "open":
            return pull
        if not (head := self._head_of(pull)):
            pull["state"] = "closed"
        elif self._contains(pull["base"]["ref"], head):
            pull |= self._merged_as(head)
        else:
            pull["head"]["sha"] = head
            pull["mergeable_state"] = "blocked" if self._unmet(pull, head) else "clean"
        return pull

    def _update_pull(self, number, body):
        base = {"base": {"ref": body["base"], "repo": {"id": 1}}} if "base" in body else {}
        self._pulls[int(number) - 1] |= body | base
        return self._get_pull(number)

    def _list_reviews(self, number):
        return [review for of, review in self._reviews if of == int(number)]

    def _list_line_comments(self, number):
        return [one for of, one in self._on_lines if of == int(number)]

    def _get_permission(self, login):
        return {"permission": "write" if login.startswith("writer") else "read"}

    def _head_of(self, pull):
        branch = f"refs/heads/{pull['head']['ref']}"
        return self.remote.git("for-each-ref", "--format=%(objectname)", branch)

    def _contains(self, commit, ancestor):
        asked = ["git", "merge-base", "--is-ancestor", ancestor, commit]
        return subprocess.run(asked, cwd=self.remote.path, env=ENV).returncode == 0

    def _merged_as(self, commit):
        return {"state": "closed", "merged_at": "2000-01-01T00:00:00Z", "merge_commit_sha": commit}
