"""Says in words why a task is not running."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from coordinator.engine.core import fleet
from coordinator.engine.limits import locks
from coordinator.engine.limits.overview import Overview
from coordinator.engine.rules.states import dispatch_of
from coordinator.features.status.workers import live_workers, why_unserved
from coordinator.store.database import clock
from coordinator.store.tables import (
    Attempt,
    Decision,
    Dependency,
    Job,
    LeaseState,
    Run,
    Task,
    Wait,
    Worker,
)
from wavelease.api.decisions import UNANSWERED
from wavelease.api.directing import Stuck
from wavelease.api.report import RunStatus, TaskStatus
from wavelease.base.durations import format_duration
from wavelease.base.text import listed


class Reasons:
    """Worked out when read, so that a reason never names a holder that has gone."""

    def __init__(self, session: Session, run: Run) -> None:
        self._session = session
        self._run = run
        self._is_published = dispatch_of(run.options).is_published

    def of(self, task: Task) -> str | None:
        match task.status:
            case TaskStatus.PENDING:
                return f"waits for {listed(self._unmet[task.id], 5)}"
            case TaskStatus.QUEUED:
                return self._queued(task)
            case TaskStatus.WAITING if task.wait == Wait.LEASE:
                return f"waits for {self._leases.obstacle(task.id)}"
            case TaskStatus.WAITING if task.wait == Wait.LOCK:
                obstacle = locks.obstacle(self._session, task, self._now)
                return f"waits for {obstacle or 'its turn in line'}"
            case TaskStatus.WAITING if task.not_before and not task.note:
                delay = max((task.not_before - self._now).total_seconds(), 0)
                return f"was deferred, and tries again in {format_duration(delay)}"
            case TaskStatus.LANDING:
                return self._landing(task)
            case TaskStatus.BLOCKED if decision_id := self.decisions.get(task.id):
                return f"{task.note}; answer {decision_id}"
        return task.note

    def kind(self, task: Task) -> str | None:
        """In one word. None if the task is ready, running or over."""
        run = self._run
        if task.status == TaskStatus.PENDING:
            return "dependency"
        if task.status != TaskStatus.QUEUED:
            return task.wait
        if run.status == RunStatus.PAUSED or run.out_of_budget:
            return "pause"
        if run.awaits_reservation:
            return "reservation"
        return None if not self._is_published or self._slots[task.queue] else "worker"

    def decision(self, task: Task) -> str | None:
        paused = self.kind(task) == "pause"
        return self.decisions.get(task.id) or (self.pausing if paused else None)

    def blockers(self, task: Task) -> list[str]:
        return self._unmet[task.id] if task.status == TaskStatus.PENDING else []

    def unserved(self) -> list[Stuck]:
        """For each lane that no worker serves, one task that waits in it."""
        ready = select(Task.queue, func.min(Task.alias)).group_by(Task.queue)
        ready = ready.filter_by(run_key=self._run.key, status=TaskStatus.QUEUED)
        return [
            Stuck(run_id=self._run.run_id, alias=alias, reason=why_unserved(self._workers, lane))
            for lane, alias in self._session.execute(ready)
            if not self._slots[lane]
            and self._run.status == RunStatus.RUNNING
            and self._is_published
        ]

    def _queued(self, task: Task) -> str:
        if self._run.out_of_budget:
            return "the budget is spent"
        if self._run.status == RunStatus.PAUSED:
            return "the run is paused"
        if self._run.awaits_reservation:
            return f"the run's reservation waits for {self._leases.obstacle(self._run.key)}"
        if not self._is_published:
            return "is ready for its driver to claim"
        if self._slots[task.queue]:
            return f"waits for a free slot on queue {task.spec.queue}"
        return why_unserved(self._workers, task.queue)

    def _landing(self, task: Task) -> str:
        lease = self._leases.leases.get(task.id)
        if lease and lease.state != LeaseState.HELD:
            return f"waits to land, for {self._leases.obstacle(task.id)}"
        trouble = task.note or self._troubles.get(task.id)
        return f"waits to land: {trouble}" if trouble else "waits for the policy worker to land it"

    @cached_property
    def _troubles(self) -> dict[str, str | None]:
        query = select(Attempt.task_id, Job.trouble).join(Job, Job.subject == Attempt.id)
        return dict(self._session.execute(query.where(Job.run_key == self._run.key)).all())

    @cached_property
    def _now(self) -> datetime:
        return clock(self._session)

    @cached_property
    def _workers(self) -> Sequence[Worker]:
        return live_workers(self._session, self._run.tenant, self._now)

    @cached_property
    def _slots(self) -> Counter[str]:
        return fleet.slots_by_queue(self._session, self._run.tenant, self._now)

    @cached_property
    def _leases(self) -> Overview:
        return Overview(self._session, self._run.scope_id)

    @cached_property
    def _unmet(self) -> dict[str, list[str]]:
        query = (
            select(Dependency.task_id, Task.alias)
            .join(Task, Task.id == Dependency.needs_id)
            .where(Task.run_key == self._run.key, ~Dependency.met)
        )
        unmet = defaultdict(list)
        for task_id, alias in self._session.execute(query.order_by(Task.position)):
            unmet[task_id].append(alias)
        return unmet

    @cached_property
    def pausing(self) -> str | None:
        query = select(Decision.id).filter_by(run_key=self._run.key, pauses=True)
        return self._session.scalar(query.where(Decision.status.in_(UNANSWERED)).limit(1))

    @cached_property
    def decisions(self) -> dict[str | None, str]:
        """The unanswered decision that each task waits for."""
        query = select(Decision.task_id, Decision.id).filter_by(run_key=self._run.key)
        return dict(self._session.execute(query.where(Decision.status.in_(UNANSWERED))).all())
