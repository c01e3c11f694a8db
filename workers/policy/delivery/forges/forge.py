"""One repository on a forge: what a delivery needs of it, and what GitHub and Gitea do alike."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, Literal, TypeVar

from pydantic import BaseModel

from coordinator.features.delivery.state.messages import Objection, Publish, Pull
from wavelease.api.delivery import Check
from wavelease.base.text import headline, printable, storable
from workers.policy.delivery.forges.rest import Rest

T = TypeVar("T")
State = Literal["passed", "pending", "failed"]


class _Repository(BaseModel):
    id: int


class _Side(BaseModel):
    ref: str
    repo: _Repository | None = None


class _Pull(BaseModel):
    number: int
    html_url: str
    state: str
    head: _Side
    base: _Side
    merged_at: str | None = None
    merge_commit_sha: str | None = None

    def seen(self) -> Pull:
        if self.merged_at:
            return Pull(self.number, self.html_url, "merged", self.base.ref, self.merge_commit_sha)
        state: Literal["open", "closed"] = "open" if self.state == "open" else "closed"
        return Pull(self.number, self.html_url, state, self.base.ref, None)


class _User(BaseModel):
    login: str


class Review(BaseModel):
    id: int
    user: _User | None = None
    state: str
    body: str | None = None
    official: bool = False
    dismissed: bool = False


class _Comment(BaseModel):
    path: str
    body: str


class Forge(ABC):
    page_size: ClassVar[dict[str, int]]
    asks_for_changes: ClassVar[str]
    """The state of a review that does."""

    def __init__(self, rest: Rest, project: str) -> None:
        self._rest = rest
        self._owner = project.partition("/")[0]
        self._home = f"repos/{project}"

    @staticmethod
    @abstractmethod
    def api_of(url: str) -> str: ...

    @abstractmethod
    def merge(self, number: int, target: str, commit: str) -> None:
        """Fast-forward the target to this commit, or do nothing."""

    @abstractmethod
    def _results(self, commit: str) -> Iterator[tuple[str, State, str | None, str | None]]:
        """Of each check: its name, state, link and what it said."""

    @abstractmethod
    def _may_write(self, review: Review, login: str) -> bool: ...

    def pull(self, number: int) -> Pull:
        return self._rest.call("GET", f"{self._home}/pulls/{number}", _Pull).seen()

    def publish(self, branch: str, number: int | None, said: Publish) -> Pull:
        """One that is open already is taken over: it may be ours, from before a crash."""
        body = {"title": said.title, "body": said.body, "base": said.base}
        if number := number or self._open_pull(branch):
            return self._rest.call("PATCH", f"{self._home}/pulls/{number}", _Pull, body).seen()
        return self._rest.call("POST", f"{self._home}/pulls", _Pull, body | {"head": branch}).seen()

    def checks(self, commit: str) -> tuple[list[Check], list[Objection]]:
        checks, failures = dict[str, Check](), list[Objection]()
        for title, state, url, said in self._results(commit):
            name = headline(printable(title), 100)
            link = storable(url) if url and url.startswith(("https://", "http://")) else None
            # Two checks may share a name, and the worse one counts.
            if name not in checks or state == "failed" or checks[name].state == "passed":
                checks[name] = Check(name=name, state=state, url=link)
            if state == "failed":
                text = "\n".join(filter(None, (f"The check {name} failed.", said, link)))
                failures.append(Objection(name, f"the check {name}", storable(text)))
        return list(checks.values()), failures

    def requests(self, number: int) -> list[Objection]:
        """A person's latest verdict stands, whatever they have only commented since."""
        path, latest = f"{self._home}/pulls/{number}/reviews", dict[str, Review]()
        for page in self._pages(path, list[Review]):
            for review in page:
                if review.user and review.state in (self.asks_for_changes, "APPROVED", "DISMISSED"):
                    latest[review.user.login] = review
        return [
            Objection(str(review.id), login, self._words(path, review))
            for login, review in latest.items()
            if review.state == self.asks_for_changes
            and not review.dismissed
            and self._may_write(review, login)
        ]

    def _words(self, path: str, review: Review) -> str:
        pages = self._pages(f"{path}/{review.id}/comments", list[_Comment])
        comments = (f"In {one.path}: {one.body}" for page in pages for one in page)
        return storable("\n".join(filter(None, (review.body, *comments)))) or "(no words)"

    def _open_pull(self, branch: str) -> int | None:
        narrowed = {"state": "open", "head": f"{self._owner}:{branch}"}
        for page in self._pages(f"{self._home}/pulls", list[_Pull], **narrowed):
            for pull in page:
                if pull.head.ref == branch and pull.head.repo == pull.base.repo:
                    return pull.number
        return None

    def _pages(self, path: str, reply: type[T], **query: str) -> Iterator[T]:
        return self._rest.pages(path, reply, **query, **self.page_size)
