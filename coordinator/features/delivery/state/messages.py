"""What the coordinator and the policy worker tell each other about a delivery."""

from dataclasses import dataclass, field
from typing import Literal

from wavelease.api.delivery import Check


@dataclass(frozen=True)
class Look:
    """What to look at."""

    version: int
    location: str
    repository: str
    branch: str
    target: str
    onto: str | None
    """The branch of the unmerged run below it, if there is one."""
    wants_pull: bool
    pull_number: int | None
    latest_merge: str | None
    """Of any run, into the target."""
    head: str | None
    base_commit: str | None
    """Where its branch, and the one that it goes onto, stood at the last look."""
    landed: list[str]
    """Commits that its branch must hold."""


@dataclass(frozen=True)
class Objection:
    """A failed check, or a standing request for changes by someone with write access."""

    key: str
    source: str
    text: str


@dataclass(frozen=True)
class Pull:
    number: int
    url: str
    state: Literal["open", "closed", "merged"]
    base: str
    merge_commit: str | None


@dataclass
class Seen:
    target: str
    onto: str
    head: str | None = None
    """None if the branch is gone, or has been reset to hold no work."""
    base_commit: str | None = None
    """The head of `onto`."""
    fork: str | None = None
    """The latest commit that the two share."""
    changed: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    lacks_work: bool = False
    """Something that the run has landed is neither on its branch nor in `onto`."""
    lacks_latest_merge: bool = False
    base_was_rewritten: bool = False
    """`onto` lacks commits that it had at the last look."""
    clone: str | None = None
    """The working tree in which the target is checked out."""
    has_forge: bool = False
    pull: Pull | None = None
    has_arrived: bool = False
    """Its pull request is merged, and that work has reached `onto`."""
    checks: list[Check] = field(default_factory=list)
    failures: list[Objection] = field(default_factory=list)
    requests: list[Objection] = field(default_factory=list)

    @property
    def behind(self) -> bool:
        return self.fork not in (None, self.base_commit)


@dataclass(frozen=True)
class Publish:
    """Open the pull request, or make it say this."""

    title: str
    body: str
    base: str


@dataclass(frozen=True)
class Update:
    """Merge `commit` into the run's branch, if that is still at `before`."""

    step_id: str
    commit: str
    before: str
    message: str


@dataclass(frozen=True)
class Merge:
    """Move the target forward from `before` to `commit`."""

    step_id: str
    target: str
    commit: str
    before: str


Order = Publish | Update | Merge


@dataclass(frozen=True)
class Done:
    commit: str


@dataclass(frozen=True)
class Abandoned:
    why: str
    refused: bool = False
    """Nothing has moved, so trying again at once would end the same way."""


@dataclass(frozen=True)
class Waits:
    """Nothing more can be done for now."""

    reason: str | None = None
    for_a_person: bool = False
    behind: str | None = None
    seconds: float | None = None
    """When to look again, if not at the usual pace."""
