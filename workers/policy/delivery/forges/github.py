"""GitHub, and GitHub Enterprise Server."""

from collections.abc import Iterator
from typing import ClassVar
from urllib.parse import quote, urlsplit

from pydantic import BaseModel

from workers.policy.delivery.forges.forge import Forge, Review, State
from workers.policy.delivery.forges.rest import ForgeError

_STATES: dict[str | None, State] = {
    **dict.fromkeys(("success", "neutral", "skipped"), "passed"),
    **dict.fromkeys(("failure", "error", "timed_out"), "failed"),
}
"""The rest, such as `cancelled`, wait for someone to run them again."""


class _Output(BaseModel):
    title: str | None
    summary: str | None


class _CheckRun(BaseModel):
    name: str
    conclusion: str | None
    html_url: str | None
    output: _Output


class _CheckRuns(BaseModel):
    check_runs: list[_CheckRun]


class _Status(BaseModel):
    context: str
    state: str
    description: str | None
    target_url: str | None


class _Statuses(BaseModel):
    statuses: list[_Status]


class _Permission(BaseModel):
    permission: str


class GitHub(Forge):
    page_size: ClassVar = {"per_page": 100}
    asks_for_changes = "CHANGES_REQUESTED"

    @staticmethod
    def api_of(url: str) -> str:
        is_public = urlsplit(url).hostname == "github.com"
        return "https://api.github.com" if is_public else f"{url.rstrip('/')}/api/v3"

    def merge(self, number: int, target: str, commit: str) -> None:
        """Each of GitHub's own ways to merge makes a new commit. It notices this one by itself."""
        path = f"{self._home}/git/refs/heads/{quote(target)}"
        self._rest.send("PATCH", path, {"sha": commit, "force": False})

    def _results(self, commit: str) -> Iterator[tuple[str, State, str | None, str | None]]:
        path = f"{self._home}/commits/{commit}"
        for runs in self._pages(f"{path}/check-runs", _CheckRuns):
            for run in runs.check_runs:
                said = "\n".join(filter(None, (run.output.title, run.output.summary)))
                yield run.name, _STATES.get(run.conclusion, "pending"), run.html_url, said
        for page in self._pages(f"{path}/status", _Statuses):
            for one in page.statuses:
                state = _STATES.get(one.state, "pending")
                yield one.context, state, one.target_url, one.description

    def _may_write(self, review: Review, login: str) -> bool:
        path = f"{self._home}/collaborators/{quote(login, safe='')}/permission"
        try:
            return self._rest.call("GET", path, _Permission).permission in ("admin", "write")
        except ForgeError as error:
            if error.status != 404:
                raise
            return False
