"""Who holds what in a scope, and who waits for whom, read from SQL."""

from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from coordinator.store.tables import Lease, LeaseState
from wavelease.base.paths import PathIndex

_WITH_OWNERS = (joinedload(Lease.run), joinedload(Lease.task))


class Overview:
    def __init__(self, session: Session, scope_id: str) -> None:
        query = select(Lease).filter_by(scope_id=scope_id).order_by(Lease.ticket)
        self.leases = {row.owner: row for row in session.scalars(query.options(*_WITH_OWNERS))}
        self._held, self._reserved, self._line = (PathIndex[Lease]() for _ in range(3))
        for lease in self.leases.values():
            if lease.state == LeaseState.HELD:
                (self._held if lease.task_id else self._reserved).add(lease.paths, lease)
            elif lease.state == LeaseState.IN_LINE:
                self._line.add(lease.paths, lease)

    def obstacle(self, owner: str) -> str:
        """What this owner's request waits for, in words."""
        lease = self.leases[owner]
        for index in (self._reserved, self._held, self._line):
            for path, other in index.overlapping(lease.paths):
                if index is self._reserved and other.run_key == lease.run_key:
                    continue
                if index is not self._line or other.ticket < lease.ticket:
                    return in_words(other, path, lease.run_key)
        return "its turn in line"

    def in_a_cycle(self, run_key: str, wanted: list[str]) -> bool:
        """Whether the runs that have reserved `wanted` are themselves kept out by this run."""
        barred = [lease for lease in self.leases.values() if lease.state == LeaseState.KEPT_OUT]
        seen: set[str] = set()
        frontier = self._keepers(run_key, wanted)
        while frontier and run_key not in frontier:
            seen |= frontier
            theirs = [lease for lease in barred if lease.run_key in frontier]
            frontier = {run for one in theirs for run in self._keepers(one.run_key, one.paths)}
            frontier -= seen
        return bool(frontier)

    def _keepers(self, run_key: str, wanted: list[str]) -> set[str]:
        return {other.run_key for _, other in self._reserved.overlapping(wanted)} - {run_key}


def in_words(other: Lease, path: str, asking_run: str) -> str:
    """`other` stands in the way at `path`."""
    run = f"run {other.run.run_id}"
    who = run if other.task is None else other.task.alias
    if other.task and other.run_key != asking_run:
        who += f" in {run}"
    where = "the whole repository" if path == "." else path
    if other.state != LeaseState.HELD:
        return f"a lease: {who} is ahead in line for {where}"
    return f"a lease: {who} {'holds' if other.task else 'has reserved'} {where}"
