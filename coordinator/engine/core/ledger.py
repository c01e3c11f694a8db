"""Changes a scope's leases in Redis and in SQL together, under the scope's row lock.

Redis is changed first. If the SQL transaction then fails, or Redis loses anything, the next call
finds another version there than SQL has, and rebuilds Redis from SQL.
"""

import secrets
from collections.abc import Callable
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from broker.connection import BrokerError
from broker.leases import Index, Leases, LeaseStep, Manner, Obstacle, OutOfStep, Reply, Request
from coordinator.engine.core.backend import redis_unavailable
from coordinator.store.tables import Lease, LeaseState, Run, Scope, Task
from wavelease.base import paths

_REBUILDS = 3


class Ledger:
    def __init__(self, session: Session, redis: Leases, scope: Scope, now: datetime) -> None:
        self._session = session
        self._redis = redis
        self._scope = scope
        self._now = now
        self._released: set[str] = set()
        self.woken: list[str] = []
        """Owners whose turn has come. Whoever commits must act on them."""
        self.kept_out: list[str] = []
        """Owners that a reservation has newly barred. Whoever commits must check them."""
        self.known: dict[str, Lease | None] = {}
        """By owner, so that the lack of a lease is not looked up again either."""

    def get(self, owner: str) -> Lease | None:
        if owner not in self.known:
            self.known[owner] = self._session.get(Lease, owner)
        return self.known[owner]

    def held(self, task: Task) -> list[str]:
        lease = self.get(task.id)
        return lease.paths if lease and lease.state == LeaseState.HELD else []

    def ask(
        self, run: Run, task: Task | None, wanted: list[str], manner: Manner = Manner.TAKE
    ) -> Obstacle | None:
        """Ask for a task's lease or, with no task, for the run's reservation."""
        owner = task.id if task else run.key
        lease = self.get(owner)
        ticket = lease.ticket if lease else self._scope.version + 1
        request = Request(owner, run.key, wanted, ticket)
        hold, reserve = task is not None, bool(run.options.reserve)
        if task is None and (elder := self._elder_kept_out(request)):
            if lease:
                self.step_aside(lease)
            self._record(run, None, request, LeaseState.KEPT_OUT)
            return elder
        reply = self._call(lambda step: self._redis.ask(step, request, manner, hold, reserve))

        obstacle = reply.obstacle
        if obstacle is None and manner != Manner.QUEUE:
            self._record(run, task, request, LeaseState.HELD)
            if task and reserve:
                self._record(run, None, request, LeaseState.HELD)
        elif manner != Manner.BYPASS:
            barred = obstacle is not None and obstacle.index == Index.RESERVED
            self._record(run, task, request, LeaseState.KEPT_OUT if barred else LeaseState.IN_LINE)
            self.kept_out += [owner] if barred else []
            self.woken += [owner] if obstacle is None else []
        for evicted in reply.evicted:
            self._session.get_one(Lease, evicted).state = LeaseState.KEPT_OUT
            self.kept_out.append(evicted)
        return obstacle

    def release(self, owner: str) -> None:
        """Give up all that the owner holds or waits for."""
        lease = self.get(owner)
        if lease is None:
            return
        self._drop(lease, lease.paths)
        if lease in self._session.new:
            self._session.flush()
        self._session.delete(lease)
        self._released.add(owner)
        self.known[owner] = None
        if _index(lease) == Index.RESERVED:
            self._readmit()

    def release_paths(self, lease: Lease, within: list[str]) -> None:
        self._drop(lease, paths.covered(lease.paths, within))
        lease.paths = paths.uncovered(lease.paths, within)

    def step_aside(self, lease: Lease) -> None:
        """Leave the line, keeping the ticket."""
        self._drop(lease, lease.paths)
        lease.state = LeaseState.ASIDE

    def forget(self) -> None:
        """Remove the scope itself, which has no runs left."""
        try:
            self._redis.forget(self._scope.id)
        except BrokerError as error:
            raise redis_unavailable(error) from error
        self._session.delete(self._scope)

    def _elder_kept_out(self, request: Request) -> Obstacle | None:
        """A new reservation waits behind these too, or a chain of them could starve one."""
        query = select(Lease).filter_by(scope_id=self._scope.id, state=LeaseState.KEPT_OUT)
        elders = paths.PathIndex[Lease]()
        for lease in self._session.scalars(query.where(Lease.ticket < request.ticket)):
            elders.add(lease.paths, lease)
        for path, elder in elders.overlapping(request.paths):
            return Obstacle(Index.LINE, elder.owner, elder.run_key, path, path)
        return None

    def _readmit(self) -> None:
        """Put back in line, oldest first, those that an ended reservation may have kept out."""
        query = select(Lease).filter_by(scope_id=self._scope.id, state=LeaseState.KEPT_OUT)
        for lease in self._session.scalars(query.order_by(Lease.ticket)).all():
            self.ask(lease.run, lease.task, lease.paths, Manner.QUEUE)

    def _record(self, run: Run, task: Task | None, request: Request, state: LeaseState) -> None:
        owner, wanted = task.id if task else run.key, list(request.paths)
        lease = self.get(owner)
        if lease is None:
            if owner in self._released:  # Its old row must go first.
                self._session.flush()
            lease = Lease(tenant=run.tenant, owner=owner, scope_id=self._scope.id, run=run)
            lease.task, lease.ticket = task, request.ticket
            self._session.add(lease)
            self.known[owner] = lease
        if lease.state == LeaseState.HELD:
            lease.paths = list(dict.fromkeys(lease.paths + wanted))
            return
        if lease.state is None or state == LeaseState.HELD:
            lease.since = self._now
        lease.state, lease.paths = state, wanted

    def _drop(self, lease: Lease, dropped: list[str]) -> None:
        if index := _index(lease):
            request = Request(lease.owner, lease.run_key, dropped, lease.ticket)
            self._call(lambda step: self._redis.drop(step, request, index))

    def _call(self, call: Callable[[LeaseStep], Reply]) -> Reply:
        scope, nonce = self._scope, secrets.token_hex(6)
        step = LeaseStep(scope.id, f"{scope.version}:{scope.nonce}", f"{scope.version + 1}:{nonce}")
        try:
            reply = self._in_step(step, call)
        except BrokerError as error:
            raise redis_unavailable(error) from error
        scope.version, scope.nonce = scope.version + 1, nonce
        self.woken += reply.woken
        return reply

    def _in_step(self, step: LeaseStep, call: Callable[[LeaseStep], Reply]) -> Reply:
        for _ in range(_REBUILDS):
            try:
                return call(step)
            except OutOfStep:
                entries = [
                    (index, Request(lease.owner, lease.run_key, lease.paths, lease.ticket))
                    for lease in self._session.scalars(select(Lease).filter_by(scope_id=step.scope))
                    if (index := _index(lease))
                ]
                self._redis.load(step.scope, step.expected, entries)
        raise BrokerError("it keeps losing the leases; is it evicting keys?")


def _index(lease: Lease) -> Index | None:
    if lease.state == LeaseState.HELD:
        return Index.RESERVED if lease.owner == lease.run_key else Index.HELD
    return Index.LINE if lease.state == LeaseState.IN_LINE else None
