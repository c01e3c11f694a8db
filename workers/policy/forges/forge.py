"""One repository on a forge: what a delivery needs of it, and what GitHub and Gitea do alike."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from functools import cache, partial
from typing import ClassVar, Literal, TypeVar
from urllib.parse import quote

from pydantic import BaseModel

from coordinator.features.delivery.state.branch_rules import BranchRules
from coordinator.features.delivery.state.messages import Checked, Objection, Publish, Pull, Remark
from wavelease.api.delivery import Method
from wavelease.base.text import storable
from workers.policy.forges.rest import Host, Rest
from workers.policy.forges.results import Reported, sort_out

T = TypeVar("T")

_CALL = re.compile(r"\s*/wavelease(?:[\s:,]+|$)")
_BLOCKED: dict[str, Literal["blocked", "unknown"]] = {
    "blocked": "blocked",
    "draft": "blocked",
    "unknown": "unknown",
}


class _Repository(BaseModel):
    id: int


class _Side(BaseModel):
    ref: str
    sha: str | None = None
    repo: _Repository | None = None


class _Pull(BaseModel):
    number: int
    html_url: str
    state: str
    head: _Side
    base: _Side
    merged_at: str | None = None
    merge_commit_sha: str | None = None
    mergeable_state: str = ""
    draft: bool = False
    body: str | None = None

    def seen(self) -> Pull:
        if self.merged_at:
            return Pull(self.number, self.html_url, "merged", self.base.ref, self.merge_commit_sha)
        state: Literal["open", "closed"] = "open" if self.state == "open" else "closed"
        mergeable = "blocked" if self.draft else _BLOCKED.get(self.mergeable_state)
        clean_at = self.head.sha if self.mergeable_state in ("clean", "unstable") else None
        return Pull(
            self.number, self.html_url, state, self.base.ref, None, mergeable or "yes", clean_at
        )


class _Commit(BaseModel):
    sha: str = ""
    id: str = ""


class _Branch(BaseModel):
    commit: _Commit


class User(BaseModel):
    login: str
    type: str = "User"


class Comment(BaseModel):
    id: int
    user: User | None = None
    body: str | None = None


class Review(Comment):
    state: str
    official: bool = False
    dismissed: bool = False
    comments_count: int = 0


class LineComment(Comment):
    path: str
    line: int | None = None
    pull_request_review_id: int | None = None

    @property
    def words(self) -> str:
        where = f"{self.path}:{self.line}" if self.line else self.path
        return f"{where}: {_CALL.sub('', self.body or '', 1) if _calls(self) else self.body}"


class Forge(ABC):
    page_size: ClassVar[dict[str, int]]
    asks_for_changes: ClassVar[str]
    """The state of a review that does."""

    def __init__(self, rest: Rest, url: str, project: str) -> None:
        self.rest = rest
        self._owner = project.partition("/")[0]
        self.home = f"repos/{project}"
        self.web = f"{url}/{project}"
        self._has_access = cache(self._has_write_access)

    @staticmethod
    @abstractmethod
    def host_at(url: str) -> Host: ...

    @abstractmethod
    def rules(self, target: str) -> BranchRules: ...

    @abstractmethod
    def lacks(self, target: str, merges: bool) -> list[str]:
        """What this login cannot do, in words. Finding out changes nothing."""

    @abstractmethod
    def merge(self, number: int, target: str, commit: str, method: Method, message: str) -> None:
        """If the pull request is still at this commit. Only a squash takes the message."""

    @abstractmethod
    def mark_merged(self, number: int, commit: str) -> bool:
        """For one whose commits have reached its base by another way. False if it cannot be."""

    @abstractmethod
    def link_to_file(self, commit: str, name: str) -> str: ...

    @property
    def reads_all_checks(self) -> bool:
        """After `checks`."""
        return True

    def unreported(self, commit: str, workflows: list[str]) -> list[str]:
        """Those of these workflow files that should have run on the commit, and have not."""
        return []

    @abstractmethod
    def _reported(self, commit: str) -> Iterator[Reported]: ...

    @abstractmethod
    def _line_comments(self, number: int, reviews: list[Review]) -> list[LineComment]: ...

    @abstractmethod
    def _unresolved(self, number: int, comments: list[LineComment]) -> list[LineComment]: ...

    @abstractmethod
    def _has_write_access(self, login: str) -> bool: ...

    def may_write(self, user: User | None) -> bool:
        """As a person. No bot does."""
        return user is not None and user.type != "Bot" and self._has_access(user.login)

    def head_of(self, branch: str) -> str:
        commit = self.rest.call("GET", f"{self.home}/branches/{quote(branch)}", _Branch).commit
        return commit.sha or commit.id

    def pull(self, number: int) -> Pull:
        return self.rest.call("GET", f"{self.home}/pulls/{number}", _Pull).seen()

    def publish(self, branch: str, number: int | None, said: Publish) -> Pull:
        """One that is open already is taken over: it may be ours, from before a crash."""
        body = {"title": said.title, "body": said.body, "base": said.base}
        if number := number or self.open_pull(branch):
            return self.rest.call("PATCH", f"{self.home}/pulls/{number}", _Pull, body).seen()
        return self.rest.call("POST", f"{self.home}/pulls", _Pull, body | {"head": branch}).seen()

    def close(self, number: int, note: str) -> None:
        path = f"{self.home}/pulls/{number}"
        if (pull := self.rest.call("GET", path, _Pull)).state == "open":
            self.rest.send(
                "PATCH", path, {"state": "closed", "body": f"{note}\n\n{pull.body or ''}"}
            )

    def open_pull(self, branch: str) -> int | None:
        narrowed = {"state": "open", "head": f"{self._owner}:{branch}"}
        for pull in self.all(f"{self.home}/pulls", _Pull, **narrowed):
            if pull.head.ref == branch and pull.head.repo == pull.base.repo:
                return pull.number
        return None

    def checks(self, commit: str, rules: BranchRules) -> Checked:
        return sort_out(self._reported(commit), rules)

    def reviews(
        self, number: int, handled: Collection[str]
    ) -> tuple[list[Objection], list[Remark]]:
        """The standing requests for changes, and the remarks that are not yet `handled`."""

        def counts(said: Comment) -> bool:
            return (isinstance(said, Review) and said.official) or self.may_write(said.user)

        reviews = self.all(f"{self.home}/pulls/{number}/reviews", Review)
        drafts = {one.id for one in reviews if one.state == "PENDING"}
        reviews = [one for one in reviews if one.id not in drafts]
        new = [
            one
            for one in self._line_comments(number, reviews)
            if _key(one) not in handled and one.pull_request_review_id not in drafts and counts(one)
        ]
        on_lines = self._unresolved(number, new) if new else []
        remarks = [_remark(one, one.words, one.path) for one in on_lines]
        # A Gitea token reads these only with a scope of its own, and delivery works without.
        below = partial(self.all, f"{self.home}/issues/{number}/comments", Comment)
        for one in (*reviews, *(self.rest.if_allowed((self.home, "comments"), below) or ())):
            words = _CALL.sub("", one.body or "", 1).strip()
            if _calls(one) and words and _key(one) not in handled and counts(one):
                remarks.append(_remark(one, words))
        standing = (one for one in self._verdicts(reviews) if one.state == self.asks_for_changes)
        return [
            _request(one, on_lines) for one in standing if not one.dismissed and counts(one)
        ], remarks

    def _verdicts(self, reviews: list[Review]) -> Iterable[Review]:
        """A person's latest stands, whatever they have only commented since."""
        states = (self.asks_for_changes, "APPROVED", "DISMISSED")
        return {one.user.login: one for one in reviews if one.user and one.state in states}.values()

    def all(self, path: str, item: type[T], **query: str) -> list[T]:
        reply = list[item]  # type: ignore[valid-type]
        return [
            one for page in self.rest.pages(path, reply, **query, **self.page_size) for one in page
        ]


def _calls(said: Comment) -> bool:
    return _CALL.match(said.body or "") is not None


def _key(said: Comment) -> str:
    kind = (
        "line"
        if isinstance(said, LineComment)
        else "review"
        if isinstance(said, Review)
        else "comment"
    )
    return f"{kind} {said.id}"


def _remark(said: Comment, words: str, path: str | None = None) -> Remark:
    return Remark(_key(said), said.user.login if said.user else "", storable(words), path)


def _request(review: Review, on_lines: list[LineComment]) -> Objection:
    its_own = [one for one in on_lines if one.pull_request_review_id == review.id]
    words = storable("\n".join(filter(None, (review.body, *(one.words for one in its_own)))))
    by, covers = review.user.login if review.user else "", tuple(map(_key, (review, *its_own)))
    return Objection(str(review.id), by, words or "(no words)", covers)
