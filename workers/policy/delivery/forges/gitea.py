"""Gitea."""

from collections.abc import Iterator
from typing import ClassVar

from pydantic import BaseModel

from workers.policy.delivery.forges.forge import Forge, Review, State
from workers.policy.delivery.forges.rest import ForgeError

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


class Gitea(Forge):
    page_size: ClassVar = {"limit": 50}
    asks_for_changes = "REQUEST_CHANGES"

    @staticmethod
    def api_of(url: str) -> str:
        return f"{url.rstrip('/')}/api/v1"

    def merge(self, number: int, target: str, commit: str) -> None:
        body = {"Do": "fast-forward-only", "head_commit_id": commit}
        try:
            self._rest.send("POST", f"{self._home}/pulls/{number}/merge", body)
        except ForgeError as error:
            if "try again later" not in str(error):
                raise
            raise ForgeError("waits for Gitea to check the pull request", retry_after=1) from None

    def _results(self, commit: str) -> Iterator[tuple[str, State, str | None, str | None]]:
        for page in self._pages(f"{self._home}/commits/{commit}/status", _Statuses):
            for one in page.statuses or ():
                state = _STATES.get(one.status, "pending")
                yield one.context, state, one.target_url, one.description

    def _may_write(self, review: Review, login: str) -> bool:
        return review.official
