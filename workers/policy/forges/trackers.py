"""How GitHub and Gitea each tell who labelled an issue, and what it said then."""

from datetime import datetime, timedelta

from pydantic import AwareDatetime, BaseModel, Field, RootModel, field_validator

from workers.policy.forges.forge import Forge, User
from workers.policy.forges.github import GitHub
from workers.policy.forges.tracker import Issue, Label, Labelling, TextUnknown, Tracker


def tracker_of(forge: Forge) -> Tracker:
    return _GitHubs(forge) if isinstance(forge, GitHub) else _Giteas(forge)


class _Rename(BaseModel):
    old: str = Field(alias="from")


class _Event(BaseModel):
    id: int
    event: str
    actor: User | None = None
    created_at: datetime
    label: Label | None = None
    rename: _Rename | None = None


class _GitHubs(Tracker):
    def __init__(self, forge: GitHub) -> None:
        super().__init__(forge)
        self._graph = forge.graph

    def labelled(self, label: str) -> list[Issue]:
        return [
            one
            for one in self._forge.all(self._home, Issue, state="open", labels=label)
            if one.has(label)
        ]

    def labelling(self, issue: Issue, label: str) -> Labelling | None:
        events = (e for e in reversed(self._events(issue)) if e.event == "labeled" and e.label)
        last = next(
            (e for e in events if e.label and e.label.name.casefold() == label.casefold()), None
        )
        return Labelling(last.id, last.actor, last.created_at) if last else None

    def text_at(self, issue: Issue, labelling: Labelling) -> tuple[str, str]:
        """Both histories are read after the issue itself, so no edit falls between."""
        body = self._graph.body_before(issue.number, labelling.at, issue.body or "")
        later = (e.rename for e in self._events(issue) if e.id > labelling.id and e.rename)
        if body is None:
            raise TextUnknown
        return next((one.old for one in later), issue.title), body

    def _events(self, issue: Issue) -> list[_Event]:
        return sorted(
            self._forge.all(f"{self._home}/{issue.number}/events", _Event), key=lambda e: e.id
        )


class _Entry(BaseModel):
    id: int
    type: str
    user: User | None = None
    created_at: datetime
    updated_at: datetime
    label: Label | None = None
    body: str = ""
    """For a label, "1" if it was put on."""


class _Version(BaseModel):
    value: int
    at: AwareDatetime = Field(alias="name")

    @field_validator("at", mode="before")
    @classmethod
    def _from_its_line(cls, html: str) -> str:
        """The editor's name comes first, and is escaped."""
        return html.rpartition(' datetime="')[2].partition('"')[0]


class _History(BaseModel):
    results: list[_Version] | None


class _Giteas(Tracker):
    def labelled(self, label: str) -> list[Issue]:
        found = self._forge.all(self._home, Issue, state="open", labels=label, type="issues")
        return [one for one in found if one.has(label)]

    def labelling(self, issue: Issue, label: str) -> Labelling | None:
        added = (e for e in reversed(self._timeline(issue)) if (e.type, e.body) == ("label", "1"))
        last = next(
            (e for e in added if e.label and e.label.name.casefold() == label.casefold()), None
        )
        return Labelling(last.id, last.user, last.created_at) if last else None

    def text_at(self, issue: Issue, labelling: Labelling) -> tuple[str, str]:
        """Its API tells only when an issue last changed in any way, to the second."""
        since = [entry for entry in self._timeline(issue) if entry.id >= labelling.id]
        edits = self._edits(issue)
        if edits is None and not self._forge.may_write(issue.user):
            raise TextUnknown(
                "its author has no write access, and Gitea shows Wavelease whether a text was "
                "edited only where anyone may read it. Label a copy that a writer has opened"
            )
        # With no history, an entry of its own would hide an edit by whoever may only triage.
        known = [one for one in since if edits is not None or self._forge.may_write(one.user)]
        # It reads the clock anew for the issue, so an entry's stamp may be a second earlier.
        latest = max([labelling.at, *(one.updated_at for one in known)]) + timedelta(seconds=1)
        is_edited = issue.updated_at > latest or any(at >= labelling.at for at in edits or ())
        if is_edited or any(entry.type == "change_title" for entry in since):
            raise TextUnknown
        return issue.title, issue.body or ""

    def _edits(self, issue: Issue) -> list[datetime] | None:
        """When its body was edited. Only the issue's page has that, and it takes no token."""
        url = f"{self._forge.web}/issues/{issue.number}/content-history/list"
        if (history := self._rest.as_a_visitor(url, _History)) is None:
            return None
        # The first version is the issue as it was opened.
        edits = sorted(history.results or [], key=lambda version: version.value)[1:]
        return [version.at for version in edits]

    def _timeline(self, issue: Issue) -> list[_Entry]:
        """With no page asked for, Gitea gives all of it."""
        return self._rest.call("GET", f"{self._home}/{issue.number}/timeline", _Timeline).root or []


class _Timeline(RootModel[list[_Entry] | None]):
    pass
