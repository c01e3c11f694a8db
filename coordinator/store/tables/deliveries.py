"""A run's way from its branch to production, and the steps taken on it."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from coordinator.store.tables.base import TenantRow, part_of, unique_where
from coordinator.store.tables.policy import Decision
from coordinator.store.tables.runs import Run, Task
from coordinator.store.values import BatchState, Member
from wavelease.api.delivery import Action, Check, Method, Review, Stage


def _forgettable(column: str) -> ForeignKey:
    return ForeignKey(column, ondelete="SET NULL")


class Delivery(TenantRow):
    __tablename__ = "deliveries"
    __table_args__ = (
        Index(None, "tenant", "repository", "stage"),
        unique_where("uq_deliveries_turn", "stage = 'merging'", "tenant", "repository", "target"),
    )

    run_key: Mapped[str] = mapped_column(part_of("runs.key"), primary_key=True)
    parent_key: Mapped[str | None] = mapped_column(_forgettable("runs.key"), index=True)
    """The run that it is stacked on."""
    repository: Mapped[str]
    target: Mapped[str]
    """The branch that it is bound for. `HEAD` until the remote has said which that is."""
    stage: Mapped[Stage]
    version: Mapped[int] = mapped_column(default=0)
    """Raised by each change, so that nothing is decided from a look that was taken before it."""

    commits: Mapped[list[str]] = mapped_column(default=list)
    """The run's own work, and then each clean merge of the target into it."""
    moved_at: Mapped[datetime | None]
    """When the forge was last given something new to check."""
    base_commit: Mapped[str | None]
    """Where the branch that it goes onto stood at the latest look."""
    checks: Mapped[list[Check]] = mapped_column(default=list)
    reviews: Mapped[list[Review]] = mapped_column(default=list)

    pull_number: Mapped[int | None]
    pull_url: Mapped[str | None]
    described: Mapped[str | None]
    """A digest of what its pull request was last told."""
    handled: Mapped[list[str]] = mapped_column(default=list)
    """The forge's reviews and comments that an agent has been given."""
    examined: Mapped[bool] = mapped_column(default=False)
    """The repository is known to allow its delivery. Until then no task starts."""
    excused: Mapped[str | None]
    """The work that a person has let go on without the checks that never reported."""
    obstacle: Mapped[str | None]
    """What waiting may not cure. While there is one, it holds up nobody."""
    turn_base: Mapped[str | None]
    """Where the target stood when its turn began, or last started over."""
    restarts: Mapped[int] = mapped_column(default=0)
    forced_because: Mapped[str | None]
    """Set when a person has allowed one fix cycle past the cap."""

    queued_at: Mapped[datetime | None]
    approval_id: Mapped[str | None] = mapped_column(_forgettable("decisions.id"), index=True)
    gate_id: Mapped[str | None] = mapped_column(_forgettable("tasks.id"), index=True)
    aside_until: Mapped[datetime | None]
    """It cannot go on now, so until then it holds up nobody."""
    clone: Mapped[str | None]
    merged_commit: Mapped[str | None]
    merged_at: Mapped[datetime | None]

    waiting_on: Mapped[str | None]
    needs_a_person: Mapped[bool] = mapped_column(default=False)
    behind: Mapped[str | None]
    """The key of the run that it waits for."""

    run: Mapped[Run] = relationship(foreign_keys=run_key)
    parent: Mapped[Run | None] = relationship(foreign_keys=parent_key)
    approval: Mapped[Decision | None] = relationship()
    gate: Mapped[Task | None] = relationship()

    @property
    def head(self) -> str | None:
        return self.commits[-1] if self.commits else None


class DeliveryStep(TenantRow):
    """Its row is the claim: whoever finds it without an outcome may safely do it again."""

    __tablename__ = "steps"
    __table_args__ = (
        unique_where("uq_steps_one_open", "outcome IS NULL", "run_key"),
        unique_where("uq_steps_approval", "coalesce(outcome, '') != 'abandoned'", "approval_id"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    run_key: Mapped[str] = mapped_column(part_of("runs.key"), index=True)
    action: Mapped[Action]
    method: Mapped[Method | None]
    batch_id: Mapped[str | None]
    instead_of: Mapped[str | None]
    """For an update that replaces the last one: what the branch held before that."""
    target: Mapped[str]
    commit: Mapped[str]
    before: Mapped[str | None]
    approval_id: Mapped[str | None]
    reason: Mapped[str | None]
    outcome: Mapped[str | None]
    note: Mapped[str | None]
    at: Mapped[datetime]


class Batch(TenantRow):
    """Approved runs that are gated as one tree. It changes only under its tenant's lock."""

    __tablename__ = "batches"

    id: Mapped[str] = mapped_column(primary_key=True)
    run_key: Mapped[str] = mapped_column(part_of("runs.key"), index=True)
    """Its leader: the first member, which has the turn and runs the gate."""
    members: Mapped[list[Member]]
    state: Mapped[BatchState]
    since: Mapped[datetime]
    squashes: Mapped[bool]
    base: Mapped[str]
    commit: Mapped[str | None]
    """All of their work on top of `base`; once it is merged, what the target became."""
    pull_number: Mapped[int | None]


IN_QUEUE = (Stage.QUEUED, Stage.MERGING)
UNMERGED = (Stage.STACKED, Stage.WORKING, Stage.READY, *IN_QUEUE)
# What is stacked on a run in one of these stages no longer goes onto its branch.
ABSORBED = (Stage.MERGED, Stage.DELIVERED, Stage.EMPTY)
HAS_OPEN_PULL = Delivery.pull_number.is_not(None) & Delivery.stage.in_(UNMERGED)
# Something outside Wavelease is left half done.
UNFINISHED = HAS_OPEN_PULL | (Delivery.stage == Stage.MERGED)
