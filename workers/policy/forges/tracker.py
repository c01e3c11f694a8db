"""A repository's issues, for triggers: what GitHub and Gitea do alike."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel

from workers.policy.forges.forge import Comment, Forge, User
from workers.policy.forges.rest import ForgeError


class Label(BaseModel):
    name: str


class Issue(BaseModel):
    number: int
    title: str
    body: str | None = None
    state: str
    user: User | None = None
    labels: list[Label]
    updated_at: datetime
    pull_request: object = None

    def has(self, label: str) -> bool:
        """GitHub counts pull requests as issues, and Gitea lists all if it has no such label."""
        is_labelled = any(one.name.casefold() == label.casefold() for one in self.labels)
        return self.state == "open" and is_labelled and not self.pull_request


@dataclass(frozen=True)
class Labelling:
    id: int
    by: User | None
    at: datetime


class TextUnknown(Exception):
    """What an issue said when it was labelled cannot be known. The issue is told this cause."""

    def __init__(self, cause: str = "the issue has changed since it was labelled") -> None:
        super().__init__(cause)


class Tracker(ABC):
    def __init__(self, forge: Forge) -> None:
        self._forge = forge
        self._rest, self._home = forge.rest, f"{forge.home}/issues"

    @abstractmethod
    def labelling(self, issue: Issue, label: str) -> Labelling | None:
        """The latest."""

    @abstractmethod
    def text_at(self, issue: Issue, labelling: Labelling) -> tuple[str, str]:
        """The title and body as they stood then. Raises TextUnknown."""

    @abstractmethod
    def labelled(self, label: str) -> list[Issue]: ...

    def issue(self, number: int) -> Issue | None:
        """None if it was deleted or moved."""
        try:
            return self._rest.call("GET", f"{self._home}/{number}", Issue)
        except ForgeError as error:
            if error.status not in (301, 404, 410):
                raise
            return None

    def say(self, number: int, comment_id: int | None, words: str, mark: str) -> int:
        """`mark` finds a comment that was posted just before a crash. Nobody can know it sooner."""
        body, path = {"body": f"{words}\n\n<!-- {mark} -->"}, f"{self._home}/{number}/comments"
        known = comment_id or next(
            (c.id for c in self._forge.all(path, Comment) if mark in (c.body or "")), None
        )
        try:
            if known:
                return self._rest.call("PATCH", f"{self._home}/comments/{known}", Comment, body).id
        except ForgeError as error:
            if error.status != 404:
                raise
        return self._rest.call("POST", path, Comment, body).id
