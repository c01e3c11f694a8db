"""GitHub, and GitHub Enterprise Server."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import ClassVar
from urllib.parse import quote

from pydantic import BaseModel

from coordinator.features.delivery.state.branch_rules import BranchRules
from wavelease.api.delivery import Method
from wavelease.git import hosts
from workers.policy.forges.forge import Forge, LineComment, Review
from workers.policy.forges.github import graph, protection
from workers.policy.forges.github.ci import Ci
from workers.policy.forges.rest import ForgeError, Host
from workers.policy.forges.results import Reported


class _Permission(BaseModel):
    permission: str


class _LineComment(LineComment):
    original_line: int | None = None


class GitHub(Forge):
    page_size: ClassVar = {"per_page": 100}
    asks_for_changes = "CHANGES_REQUESTED"

    @staticmethod
    def host_at(url: str) -> Host:
        return Host(hosts.github_api(url), hosts.GITHUB_HEADERS)

    @cached_property
    def graph(self) -> graph.Graph:
        return graph.Graph(self.rest, *self.home.split("/")[1:])

    def rules(self, target: str) -> BranchRules:
        return protection.rules_of(self.rest, self.graph, self.home, target)

    def lacks(self, target: str, merges: bool) -> list[str]:
        """Only a write shows what a fine-grained token may. These are invalid, and make nothing."""
        ask, nowhere = self.rest.refusal_of, {"ref": "refs/wavelease/probe", "sha": "0" * 40}
        commit = f"{self.home}/commits/{quote(target, safe='')}"
        refusals = {
            "open a pull request": ask(
                "POST", f"{self.home}/pulls", {"head": target, "base": target}
            ),
            "merge": merges and ask("POST", f"{self.home}/git/refs", nowhere),
            "read checks": ask("GET", f"{commit}/check-runs")
            and ask("GET", f"{self.home}/actions/workflows"),
            "read statuses": ask("GET", f"{commit}/status"),
        }
        return [f"this login cannot {what}: {why}" for what, why in refusals.items() if why]

    def merge(self, number: int, target: str, commit: str, method: Method, message: str) -> None:
        """Each of GitHub's own ways makes a new commit. It notices a fast-forward by itself."""
        if method == Method.FAST_FORWARD:
            path = f"{self.home}/git/refs/heads/{quote(target)}"
            self.rest.send("PATCH", path, {"sha": commit, "force": False})
            return
        body = {"sha": commit, "merge_method": method}
        if method == Method.SQUASH:
            title, _, rest = message.partition("\n")
            body |= {"commit_title": f"{title} (#{number})", "commit_message": rest.strip()}
        self.rest.send("PUT", f"{self.home}/pulls/{number}/merge", body)

    def mark_merged(self, number: int, commit: str) -> bool:
        return True

    def link_to_file(self, commit: str, name: str) -> str:
        """This form shows in a private repository too, to those who may read it."""
        return f"{self.web}/blob/{commit}/{name}?raw=true"

    @property
    def reads_all_checks(self) -> bool:
        return self._ci.reads_all

    def unreported(self, commit: str, workflows: list[str]) -> list[str]:
        return self._ci.unreported(commit, workflows)

    @cached_property
    def _ci(self) -> Ci:
        return Ci(self.rest, self.home)

    def _reported(self, commit: str) -> Iterator[Reported]:
        return self._ci.reported(commit)

    def _line_comments(self, number: int, reviews: list[Review]) -> list[LineComment]:
        found = self.all(f"{self.home}/pulls/{number}/comments", _LineComment)
        return [one.model_copy(update={"line": one.line or one.original_line}) for one in found]

    def _unresolved(self, number: int, comments: list[LineComment]) -> list[LineComment]:
        ids = tuple(one.id for one in comments)
        resolved = self.rest.remember((self.home, ids), partial(self.graph.resolved, number))
        return [one for one in comments if one.id not in resolved]

    def _has_write_access(self, login: str) -> bool:
        path = f"{self.home}/collaborators/{quote(login, safe='')}/permission"
        try:
            return self.rest.call("GET", path, _Permission).permission in ("admin", "write")
        except ForgeError as error:
            if error.status != 404:
                raise
            return False
