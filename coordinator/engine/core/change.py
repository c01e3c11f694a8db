"""One transaction's worth of change to the runs of one scope."""

from datetime import datetime

from sqlalchemy import insert
from sqlalchemy.orm import Session

from coordinator.engine.core.backend import Backend
from coordinator.engine.core.ledger import Ledger
from coordinator.engine.core.rules import OPEN_RUN, RUN_MOVES, TASK_MOVES, UNDONE
from coordinator.store.columns import new_id
from coordinator.store.tables import (
    Decision,
    Dependency,
    Event,
    Initiative,
    Job,
    JobKind,
    Run,
    Scope,
    Task,
    Wait,
)
from wavelease.api.report import RunStatus, TaskStatus

COORDINATOR = "coordinator"
# A claim moves a task from one of these to the other, which leaves its queue no more room.
_IN_A_QUEUE = (TaskStatus.QUEUED, TaskStatus.RUNNING)
_INSERT_EVENT = insert(Event)


class Change:
    """`transaction.changing` holds the scope's lock, and acts on what is noted here."""

    def __init__(
        self, backend: Backend, session: Session, scope: Scope, now: datetime, actor: str
    ) -> None:
        self.backend = backend
        self.settings = backend.settings
        self.features = backend.features
        self.session = session
        self.scope = scope
        self.now = now
        self.ledger = Ledger(session, backend.leases, scope, self.now)
        self.queues: set[str] = set()
        """Queues that may have room, or tasks, to publish."""
        self.jobs: list[Job] = []
        self.failures: list[tuple[str, str]] = []
        """Messages that Flower must show as failed, and why."""
        self.moved_runs: dict[Run, str] = {}
        """Runs that may have ended, each with the actor that last ended a task of it."""
        self.freed: set[str] = set()
        """Ceilings and budgets that may have room again."""
        self.without_a_line: set[str] = set()
        """Ceilings for which nobody was found to wait."""
        self.spent_usd = 0
        """Micro-dollars that the tenant's month has yet to be charged."""
        self.unlocked: set[str] = set()
        """Named locks that may be free."""
        self.seen_whole: set[str] = set()
        """Keys of runs whose branch has just been seen to hold all that they have landed."""
        self.dependents: dict[str, list[tuple[Dependency, Task]]] = {}
        """By task id, where they were read ahead: the unmet dependencies on that task."""
        self.actor = actor
        self._reviews: set[str] = set()
        self._events: list[dict[str, object]] = []

    def move(self, task: Task, status: TaskStatus, message: str, wait: Wait | None = None) -> None:
        if status not in TASK_MOVES[task.status]:
            raise AssertionError(f"task {task.id} cannot go from {task.status} to {status}")
        if (task.status in _IN_A_QUEUE) != (status in _IN_A_QUEUE) or status == TaskStatus.QUEUED:
            self.queues.add(task.queue)
        if status == TaskStatus.DONE or status in UNDONE:
            self.moved_runs[task.run] = self.actor
        task.status, task.wait, task.note, task.not_before = status, wait, None, None
        task.published = False
        if status != TaskStatus.QUEUED and wait != Wait.ROOM:
            task.bottleneck = task.waiting_since = None
        self.record(task.run, f"task.{status}", message, task, wait)

    def move_run(self, run: Run, status: RunStatus, message: str) -> None:
        if status not in RUN_MOVES[run.status]:
            raise AssertionError(f"run {run.key} cannot go from {run.status} to {status}")
        run.status, run.pause_reason, run.cancelling = status, None, False
        run.held_as = run.held_as if status == RunStatus.PAUSED else None
        run.deferred = None
        run.ended_at = None if status in OPEN_RUN else self.now
        self.record(run, f"run.{status}", message)

    def add_job(
        self,
        kind: JobKind,
        subject: str,
        run: Run | None,
        about: str = "",
        due: datetime | None = None,
        payload: str | None = None,
    ) -> None:
        job = Job(
            tenant=self.scope.tenant,
            id=new_id("job"),
            kind=kind,
            subject=subject,
            run_key=run.key if run else None,
            label=f"{label(run.run_id) if run else ''} {about}".strip(),
            payload=payload,
            due_at=due or self.now,
        )
        self.session.add(job)
        self.jobs.append(job)

    def review(self, run: Run) -> None:
        """Have the policy worker look at this run."""
        if run.key not in self._reviews:
            self._reviews.add(run.key)
            self.add_job(JobKind.REVIEW, run.key, run)

    def run_changed(self, run: Run) -> None:
        for feature in self.features:
            feature.run_changed(self, run)

    def announce(self, news: str, run: Run | None, decision: Decision | None = None) -> None:
        for feature in self.features:
            feature.announce(self, news, run, decision)

    def check_branch(self, run: Run) -> None:
        """Have the policy worker see whether the run's branch holds all that it has landed."""
        if not any((job.kind, job.subject) == (JobKind.CHECK_BRANCH, run.key) for job in self.jobs):
            self.add_job(JobKind.CHECK_BRANCH, run.key, run)

    def record(
        self,
        about: Run | Initiative | None,
        kind: str,
        message: str,
        task: Task | str | None = None,
        wait: Wait | None = None,
    ) -> None:
        """Directors read events, so `message` must hold nothing of an agent's work."""
        self._events.append(
            {
                "tenant": self.scope.tenant,
                "at": self.now,
                "run_key": about.key if isinstance(about, Run) else None,
                "initiative_key": about.key if isinstance(about, Initiative) else None,
                "alias": task.alias if isinstance(task, Task) else task,
                "kind": kind,
                "actor": self.actor,
                "message": message,
                "wait": wait,
            }
        )

    def write_events(self) -> None:
        if self._events:
            self.session.flush()
            self.session.connection().execute(_INSERT_EVENT, self._events)


def label(run_id: str, alias: str | None = None) -> str:
    """How Flower shows a message, and what operators search it by."""
    return f"run={run_id} task={alias}" if alias else f"run={run_id}"
