"""What the coordinator and the policy worker tell each other about a delivery."""

from dataclasses import dataclass, field
from typing import Literal

from coordinator.features.delivery.state.branch_rules import BranchRules
from wavelease.api.delivery import Check, Method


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
    handled: list[str]
    is_held: bool
    """It must not merge: it is paused, cancelled or no longer approved."""
    below: list[str]
    below_merged_as: str | None
    """Of the run that it is stacked on, once that is merged: its commits, and what they became."""
    batch_commit: str | None
    batch_pull: int | None
    """Of the batch that it leads."""


@dataclass(frozen=True)
class Objection:
    """A failed check, or a standing request for changes by someone with write access."""

    key: str
    source: str
    text: str
    covers: tuple[str, ...] = ()
    """The keys of the remarks that are in `text`."""


@dataclass(frozen=True)
class Remark:
    """A comment for the agent, by someone with write access."""

    key: str
    by: str
    text: str
    """It begins with `path:line`, if it is about one."""
    path: str | None = None


@dataclass
class Checked:
    """What a forge's CI has made of one commit."""

    checks: list[Check] = field(default_factory=list)
    failures: list[Objection] = field(default_factory=list)
    """Of the checks that are not optional."""
    running: list[str] = field(default_factory=list)
    stalled: list[str] = field(default_factory=list)
    """Cancelled, waiting to be allowed, or unable to start."""
    silent: list[str] = field(default_factory=list)
    """Required checks, and workflows, that have not reported."""


@dataclass(frozen=True)
class Pull:
    number: int
    url: str
    state: Literal["open", "closed", "merged"]
    base: str
    merge_commit: str | None
    mergeable: Literal["yes", "blocked", "unknown"] = "yes"
    """By the branch's rules, for a login with no privilege."""
    clean_at: str | None = None
    """Its head, if the forge says that this has passed all required checks."""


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
    committers: dict[str, str] = field(default_factory=dict)
    """Of the latest commits since then, but for merges that add nothing of their own."""
    changed: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    lacks_work: bool = False
    """Something that the run has landed is neither on its branch nor in `onto`."""
    lacks_latest_merge: bool = False
    lacks_run_below: bool = False
    """It lacks the commit by which the run that it is stacked on was merged."""
    base_was_rewritten: bool = False
    """`onto` lacks commits that it had at the last look."""
    clone: str | None = None
    """The working tree in which the target is checked out."""
    has_forge: bool = False
    pull: Pull | None = None
    has_arrived: bool = False
    """Its pull request is merged, and that work has reached `onto`."""
    squashed_as: str | None = None
    """The commit by which `onto` took all of the branch."""
    rules: BranchRules = field(default_factory=BranchRules)
    signs: bool = False
    checked: Checked = field(default_factory=Checked)
    requests: list[Objection] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    batch_pull: Pull | None = None
    batch_checked: Checked = field(default_factory=Checked)

    @property
    def behind(self) -> bool:
        return self.fork not in (None, self.base_commit)


@dataclass(frozen=True)
class Examine:
    """Find out whether the repository allows this delivery."""

    deliver: str
    method: str | None


@dataclass(frozen=True)
class Standing:
    rules: str
    """In words."""
    problems: list[str]


@dataclass(frozen=True)
class Picture:
    digest: str
    suffix: str
    caption: str
    otherwise: str
    """Markdown for when it cannot be shown."""


@dataclass(frozen=True)
class Publish:
    """Open the pull request, or make it say this."""

    title: str
    body: str
    base: str
    pictures: tuple[Picture, ...] = ()


@dataclass(frozen=True)
class Update:
    """Merge `commit` into the run's branch, if that is still at `before`."""

    step_id: str
    commit: str
    before: str
    message: str
    instead_of: str | None
    """Merge into this earlier commit of the branch, and so replace the last merge."""


@dataclass(frozen=True)
class Part:
    """One run's share of a merge."""

    run_id: str
    goal: str
    branch: str
    work: str
    head: str
    pull_number: int | None
    closes: list[int]
    stack_on: str | None


@dataclass(frozen=True)
class Build:
    """Put these runs' work on top of `base`, as far as it goes without a conflict."""

    batch_id: str
    target: str
    base: str
    parts: list[Part]
    squashes: bool


@dataclass(frozen=True)
class Built:
    commit: str
    parts: int
    pull_number: int | None


@dataclass(frozen=True)
class Merge:
    """Give the target, which is at `before`, the tree of `commit`."""

    step_id: str
    target: str
    commit: str
    before: str
    method: Method
    pull_number: int | None
    parts: list[Part]
    was_handed_over: bool
    is_called_off: bool
    """A run has left its batch. All that is left is to find out whether an earlier try arrived."""


Order = Examine | Publish | Update | Build | Merge


@dataclass(frozen=True)
class Leftovers:
    """Of a batch that has ended."""

    location: str
    branch: str
    pull_number: int | None
    merged_as: str | None
    squashes: bool
    members_pulls: list[int]


@dataclass(frozen=True)
class Done:
    commit: str
    is_exact: bool = True
    """False if the forge merged onto a target that had moved in that very moment."""


@dataclass(frozen=True)
class HandedOver:
    """It is in GitHub's merge queue."""


@dataclass(frozen=True)
class Ejected:
    """GitHub has taken it out of its merge queue."""

    why: str
    failures: list[Objection]


@dataclass(frozen=True)
class Abandoned:
    why: str
    refused: bool = False
    """Nothing has moved, so trying again at once would end the same way."""


Result = Done | Abandoned | HandedOver | Ejected


@dataclass(frozen=True)
class Obstacle:
    cause: str
    question: str | None
    """None while waiting may still cure it."""
    may_be_excused: bool = False


@dataclass(frozen=True)
class Waits:
    """Nothing more can be done for now."""

    reason: str | None = None
    for_a_person: bool = False
    behind: str | None = None
    seconds: float | None = None
    """When to look again, if not at the usual pace."""
    obstacle: Obstacle | None = None
