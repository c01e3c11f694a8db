"""One transaction's worth of change to the runs of one scope."""

from datetime import datetime

from sqlalchemy import insert
from sqlalchemy.orm import Session

from coordinator.engine.core.backend import Backend
from coordinator.engine.core.ledger import Ledger
from coordinator.engine.core.queries import attempts_of, leases_of
from coordinator.engine.core.tenant import TenantFacts
from coordinator.engine.rules.claims import Situation
from coordinator.engine.rules.effects import Effects
from coordinator.engine.rules.heartbeats import Output
from coordinator.store.columns import new_id
from coordinator.store.tables import (
    Decision,
    Dependency,
    Event,
    Initiative,
    Job,
    JobKind,
    Lease,
    LeaseState,
    LogChunk,
    Run,
    Scope,
    Task,
)
from wavelease.api.directing import Limits
from wavelease.api.report import TaskStatus

COORDINATOR = "coordinator"
_INSERT_EVENT = insert(Event)
_INSERT_OUTPUT = insert(LogChunk)


class Change(Effects):
    """`transaction.changing` holds the scope's lock, and saves what is noted here."""

    def __init__(
        self,
        backend: Backend,
        session: Session,
        scope: Scope,
        limits: Limits | None,
        now: datetime,
        actor: str,
    ) -> None:
        super().__init__(backend.settings, now, actor)
        self.backend = backend
        self.features = backend.features
        self.session = session
        self.scope = scope
        self.ledger = Ledger(session, backend.leases, scope, now)
        self.tenant = TenantFacts(session, scope.tenant, limits, now, self.drawn)
        self.jobs: list[Job] = []
        self.output: list[Output] = []
        self.freed: set[str] = set()
        """Ceilings and budgets that may have room again."""
        self.unlocked: set[str] = set()
        """Named locks that may be free."""
        self.dependents: dict[str, list[tuple[Dependency, Task]]] = {}
        """By task id, where they were read ahead: the unmet dependencies on that task."""

    def situation(self, task: Task) -> Situation:
        providers, attempts = self.tenant.providers_for(task), attempts_of(self.session, task)
        return Situation(attempts, self.hold(task), providers, self.tenant.month)

    def hold(self, task: Task) -> str | None:
        return next(filter(None, (one.hold(self.session, task) for one in self.features)), None)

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

    def release(self, task: Task) -> None:
        self.ledger.release(task.id)

    def step_aside(self, task: Task) -> None:
        if lease := self.ledger.get(task.id):
            self.ledger.step_aside(lease)

    def step_all_aside(self, run: Run) -> None:
        for lease in leases_of(self.session, run):
            self.leave_line(lease)

    def leave_line(self, lease: Lease) -> None:
        """For what could not start anyway. Finished work keeps its place."""
        task = lease.task
        if lease.state in (LeaseState.HELD, LeaseState.ASIDE):
            return
        if task is None or task.status != TaskStatus.LANDING:
            self.ledger.step_aside(lease)
            if task and task.status == TaskStatus.WAITING:
                self.move(task, TaskStatus.QUEUED, "left the line for its lease, keeping its age")

    def run_changed(self, run: Run) -> None:
        for feature in self.features:
            feature.run_changed(self, run)

    def announce(self, news: str, run: Run | None, decision: Decision | None = None) -> None:
        for feature in self.features:
            feature.announce(self, news, run, decision)

    def save(self) -> None:
        """One statement for each table."""
        self.session.flush()
        save_output(self.session, self.output)
        events = [
            {
                "tenant": self.scope.tenant,
                "at": self.now,
                "run_key": about.key if isinstance(about, Run) else None,
                "initiative_key": about.key if isinstance(about, Initiative) else None,
                "alias": task.alias if isinstance(task, Task) else task,
                "kind": kind,
                "actor": actor,
                "message": message,
                "wait": wait,
            }
            for about, kind, message, task, wait, actor in self.events
        ]
        if events:
            self.session.connection().execute(_INSERT_EVENT, events)
        self.tenant.save(self.cool_downs)


def save_output(session: Session, output: list[Output]) -> None:
    if output:
        session.connection().execute(_INSERT_OUTPUT, [piece._asdict() for piece in output])


def label(run_id: str, alias: str | None = None) -> str:
    """How Flower shows a message, and what operators search it by."""
    return f"run={run_id} task={alias}" if alias else f"run={run_id}"
