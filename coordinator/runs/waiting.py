"""Says in words why a task is not running."""

from functools import cached_property

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.leases.overview import Overview
from coordinator.runs import fleet
from coordinator.store.database import clock
from coordinator.store.tables import LeaseState, Run, Task, Wait
from wavelease.durations import format_duration
from wavelease.report import RunStatus, TaskStatus
from wavelease.text import listed


class Reasons:
    """Worked out when read, so that a reason never names a holder that has gone."""

    def __init__(self, session: Session, run: Run) -> None:
        self._session = session
        self._run = run
        self._now = clock(session)
        self._workers = fleet.live_workers(session, run.tenant, self._now)
        self._slots = fleet.slots_by_queue(self._workers)

    def of(self, task: Task) -> str | None:
        match task.status:
            case TaskStatus.PENDING:
                unmet = [name for name in task.spec.depends_on if name not in self._done]
                return f"waits for {listed(unmet, 5)}"
            case TaskStatus.QUEUED:
                return self._queued(task)
            case TaskStatus.WAITING if task.wait == Wait.LEASE:
                return f"waits for {self._leases.obstacle(task.id)}"
            case TaskStatus.WAITING if task.not_before:
                delay = max((task.not_before - self._now).total_seconds(), 0)
                return f"was deferred, and tries again in {format_duration(delay)}"
            case TaskStatus.LANDING:
                return self._landing(task)
        return task.note

    def _queued(self, task: Task) -> str:
        if self._run.status == RunStatus.PAUSED:
            return "the run is paused"
        if self._run.awaits_reservation:
            return f"the run's reservation waits for {self._leases.obstacle(self._run.key)}"
        if self._slots[task.queue]:
            return f"waits for a free slot on queue {task.queue}"
        unfit = [f"{w.name}: {w.problem}" for w in self._workers if task.queue in w.queues]
        return f"no worker serves queue {task.queue}" + (f" ({listed(unfit, 3)})" if unfit else "")

    def _landing(self, task: Task) -> str:
        lease = self._leases.leases.get(task.id)
        if lease and lease.state != LeaseState.HELD:
            return f"waits to land, for {self._leases.obstacle(task.id)}"
        return (
            f"waits to land: {task.note}" if task.note else "waits for the policy worker to land it"
        )

    @cached_property
    def _leases(self) -> Overview:
        return Overview(self._session, self._run.scope_id)

    @cached_property
    def _done(self) -> set[str]:
        query = select(Task.alias).filter_by(run_key=self._run.key, status=TaskStatus.DONE)
        return set(self._session.scalars(query))
