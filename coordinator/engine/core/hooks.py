"""How a feature attaches to the engine.

The engine calls each hook on each feature, in the order of the list in `coordinator/app.py`. A hook
that gets a `Change` runs in that transaction, under the scope's lock, and undoes it by raising.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy.orm import Session

from coordinator.access.principal import Principal
from coordinator.engine.rules.endings import End
from coordinator.store.tables import Attempt, Decision, Run, Task
from wavelease.api.context import Context
from wavelease.api.decisions import Answer
from wavelease.api.directing import Stuck
from wavelease.api.report import RunStatus, RunSummary
from wavelease.api.wire import Assignment, Finish
from wavelease.plan import model as plan
from wavelease.plan.loader import Plan

if TYPE_CHECKING:
    from coordinator.engine.core.backend import Backend
    from coordinator.engine.core.change import Change
    from coordinator.engine.core.kinds import Kind


class Limit(NamedTuple):
    """Something that running attempts count toward, such as their run or their tenant."""

    kind: str
    name: str | None
    most: int | None
    who: str


@dataclass(frozen=True)
class Added:
    """The tasks that a caller has submitted, or has extended a run by."""

    specs: Sequence[plan.Task]
    ids: dict[str, str]
    """By alias."""
    existing: dict[str, Task] = field(default_factory=dict)
    """By alias. Empty unless this is an extension."""
    after: Sequence[str] = ()


class Feature:
    """Each hook does nothing, until a feature overrides it."""

    kinds: Sequence[Kind] = ()
    """Of the decisions that it raises."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    # A run begins, or gets more to do.

    def prepare(self, run: Run, submitted: Plan, warnings: list[str]) -> Plan:
        """Before any lock is taken. Returns the plan to go on with."""
        return submitted

    def admit(self, change: Change, principal: Principal, run: Run) -> None:
        """The run is stored, and its tasks are not yet."""

    def may_extend(self, change: Change, principal: Principal, run: Run) -> None: ...

    def tasks_added(self, change: Change, run: Run, added: Added) -> None: ...

    def run_reopened(self, change: Change, run: Run) -> None: ...

    def task_retried(self, change: Change, task: Task) -> bool:
        """Returns whether it has moved the task on."""
        return False

    def run_retried(self, change: Change, run: Run) -> None: ...

    # A task starts.

    def may_hold(self, run: Run) -> bool:
        """False spares the engine asking `hold` of each of the run's tasks."""
        return False

    def hold(self, session: Session, task: Task) -> str | None:
        """Why it may not start. Call `progress.apply_holds` when that changes."""
        return None

    def limits(self, task: Task) -> Iterable[Limit]:
        return ()

    def claims_arrived(self, session: Session, tasks: Sequence[Task]) -> None:
        """A chance to read for a whole batch of claims at once."""

    def claiming(self, change: Change, task: Task) -> None:
        """Before a claim's checks."""

    def attempt_started(self, change: Change, attempt: Attempt) -> None: ...

    def assign(self, session: Session, attempt: Attempt, assignment: Assignment) -> None:
        """Changes what the worker is told."""

    def inform(self, session: Session, attempt: Attempt, context: Context) -> None:
        """Adds to what the agent is told."""

    # An attempt ends.

    def attempt_reported(self, change: Change, attempt: Attempt, report: Finish) -> None: ...

    def attempt_ending(self, change: Change, attempt: Attempt, report: Finish, end: End) -> End:
        """Its report leaves nothing to land. Returns how it ends."""
        return end

    def landed(self, change: Change, attempt: Attempt, commit: str) -> None: ...

    def landing_ended(self, change: Change, attempt: Attempt) -> None:
        """With a commit or without."""

    def attempt_ended(self, change: Change, attempt: Attempt) -> bool:
        """Returns whether it has moved the task on. Then no later feature is asked."""
        return False

    def task_ended(self, change: Change, task: Task) -> None:
        """It is done, has failed or was skipped, and its dependents have moved on."""

    # A run moves, or ends.

    def review(self, change: Change, run: Run) -> None:
        """The policy worker's look at an open run. It must do only what is missing."""

    def run_changed(self, change: Change, run: Run) -> None:
        """It was paused or resumed, or a decision or its branch has moved."""

    def run_cancelling(self, change: Change, run: Run) -> None: ...

    def run_abandoned(self, change: Change, run: Run, why: str) -> None:
        """A person gives up what it has left to do."""

    def run_ending(self, change: Change, run: Run, status: RunStatus) -> RunStatus | None:
        """Its tasks have ended. Returns how the run ends, or None to keep it open."""
        return status

    def outlasts_tasks(self, run: Run) -> bool:
        """Whether it can have more to do when all of its tasks are done."""
        return False

    def run_ended(self, change: Change, run: Run) -> None: ...

    # People.

    def announce(
        self, change: Change, news: str, run: Run | None, decision: Decision | None
    ) -> None:
        """Of a run's end, or of a decision that is raised or overdue."""

    def answer_applied(self, change: Change, decision: Decision, answer: Answer) -> None: ...

    def may_answer(self, principal: Principal, decision: Decision) -> None: ...

    def summarise(self, session: Session, run: Run, summary: RunSummary) -> None: ...

    def stuck(self, session: Session, run: Run) -> Iterable[Stuck]:
        """What else of the run waits for a person."""
        return ()

    def tick(self, now: datetime) -> None:
        """Twice a second, in each coordinator, and in no transaction."""
