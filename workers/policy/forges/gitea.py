"""Gitea."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import ClassVar
from urllib.parse import quote

from pydantic import BaseModel

from coordinator.features.delivery.state.branch_rules import BranchRules
from wavelease.api.delivery import Method
from workers.policy.forges.forge import Forge, LineComment, Review, User
from workers.policy.forges.rest import ForgeError, Host
from workers.policy.forges.results import Reported, State

_STATES: dict[str, State] = {
    **dict.fromkeys(("success", "warning", "skipped"), "passed"),
    **dict.fromkeys(("failure", "error"), "failed"),
}


class _Status(BaseModel):
    context: str
    status: str
    description: str | None = None
    target_url: str | None = None


class _Statuses(BaseModel):
    statuses: list[_Status] | None


class _Rights(BaseModel):
    push: bool = False


class _Repository(BaseModel):
    permissions: _Rights
    archived: bool
    has_pull_requests: bool
    allow_fast_forward_only_merge: bool = False
    allow_merge_commits: bool
    allow_squash_merge: bool


class _Branch(BaseModel):
    protected: bool
    required_approvals: int
    enable_status_check: bool
    status_check_contexts: list[str] | None
    user_can_merge: bool
    effective_branch_protection_name: str = ""
    """Only an administrator is told."""


class _Protection(BaseModel):
    require_signed_commits: bool


class _LineComment(LineComment):
    position: int = 0
    original_position: int = 0
    resolver: User | None = None


class _Permission(BaseModel):
    permission: str


class Gitea(Forge):
    page_size: ClassVar = {"limit": 50}
    asks_for_changes = "REQUEST_CHANGES"

    @staticmethod
    def host_at(url: str) -> Host:
        return Host(f"{url}/api/v1", {"accept": "application/json"})

    def rules(self, target: str) -> BranchRules:
        """Gitea goes around its rules only for a call that asks it to, and ours never does."""
        ours = self.rest.call("GET", self.home, _Repository)
        branch = self.rest.call("GET", f"{self.home}/branches/{quote(target)}", _Branch)
        merges = ours.allow_fast_forward_only_merge or ours.allow_merge_commits
        rule = quote(branch.effective_branch_protection_name, safe="")
        path = f"{self.home}/branch_protections/{rule}"
        read = partial(self.rest.call, "GET", path, _Protection)
        whole = self.rest.if_allowed(path, read) if rule else None
        return BranchRules(
            methods=(Method.MERGE,) * merges + (Method.SQUASH,) * ours.allow_squash_merge,
            checks=tuple(branch.status_check_contexts or ()) if branch.enable_status_check else (),
            fast_forwards=ours.allow_fast_forward_only_merge,
            reviews=branch.required_approvals > 0,
            signatures=bool(whole and whole.require_signed_commits),
            is_closed=branch.protected and not branch.user_can_merge,
        )

    def lacks(self, target: str, merges: bool) -> list[str]:
        ours = self.rest.call("GET", self.home, _Repository)
        if ours.archived or not (ours.has_pull_requests and ours.permissions.push):
            return ["this login cannot open a pull request there; it needs write access"]
        # Only a write shows what the token's scopes allow. This one is invalid, and makes nothing.
        refusal = self.rest.refusal_of("POST", f"{self.home}/pulls", {"base": target})
        return [f"this login cannot open a pull request: {refusal}"] if refusal else []

    def merge(self, number: int, target: str, commit: str, method: Method, message: str) -> None:
        body = {"Do": "fast-forward-only" if method == Method.FAST_FORWARD else str(method)}
        if method == Method.SQUASH:
            title, _, rest = message.partition("\n")
            body |= {"MergeTitleField": f"{title} (#{number})", "MergeMessageField": rest.strip()}
        try:
            self.rest.send(
                "POST", f"{self.home}/pulls/{number}/merge", body | {"head_commit_id": commit}
            )
        except ForgeError as error:
            if "try again later" not in str(error):
                raise
            raise ForgeError("waits for Gitea to check the pull request", retry_after=1) from None

    def mark_merged(self, number: int, commit: str) -> bool:
        """Only a repository that allows manual merges takes this."""
        body = {"Do": "manually-merged", "MergeCommitID": commit}
        with suppress(ForgeError):
            self.rest.send("POST", f"{self.home}/pulls/{number}/merge", body)
            return True
        return False

    def link_to_file(self, commit: str, name: str) -> str:
        return f"{self.web}/raw/commit/{commit}/{name}"

    def _reported(self, commit: str) -> Iterator[Reported]:
        path = f"{self.home}/commits/{commit}/status"
        for page in self.rest.pages(path, _Statuses, **self.page_size):
            for one in page.statuses or ():
                state = _STATES.get(one.status, "pending")
                yield Reported(
                    one.context, state, one.target_url, partial(str, one.description or "")
                )

    def _line_comments(self, number: int, reviews: list[Review]) -> list[LineComment]:
        paths = (
            f"{self.home}/pulls/{number}/reviews/{r.id}/comments"
            for r in reviews
            if r.comments_count
        )
        found = [one for path in paths for one in self.rest.call("GET", path, list[_LineComment])]
        # A thread is the comments on one line, and only its first says that it is resolved.
        resolved = {
            (one.path, one.position, one.original_position) for one in found if one.resolver
        }
        return [
            one.model_copy(update={"line": one.position or one.original_position})
            for one in found
            if (one.path, one.position, one.original_position) not in resolved
        ]

    def _unresolved(self, number: int, comments: list[LineComment]) -> list[LineComment]:
        return comments

    def _has_write_access(self, login: str) -> bool:
        """Only an administrator may ask outright, and so know of those who write through a team."""
        path = f"{self.home}/collaborators/{quote(login, safe='')}"
        ask = partial(self.rest.call, "GET", f"{path}/permission", _Permission)
        if known := self.rest.if_allowed(ask.args[1], ask):
            return known.permission in ("owner", "admin", "write")
        # A team that may only read can be assigned too, but a collaborator must be able to write.
        assignees = self.rest.call("GET", f"{self.home}/assignees", list[User])
        known_there = self.rest.if_allowed(path, partial(self.rest.send, "GET", path))
        is_direct = known_there is not None or login == self._owner
        return is_direct and any(one.login == login for one in assignees)
