"""Arranges leases by path, so that whoever waits stands beside whoever is in the way."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from wavelease.api.report import LeaseReport
from wavelease.base.paths import PathIndex

_MOST_PATHS = 20


@dataclass
class Branch:
    path: str
    leases: list[LeaseReport]
    below: list["Branch"] = field(default_factory=list)


def by_scope(leases: Sequence[LeaseReport]) -> dict[str, list[Branch]]:
    """A path hangs under the nearest leased path above it."""
    indexes = defaultdict[str, PathIndex[LeaseReport]](PathIndex)
    for lease in leases:
        indexes[lease.scope].add(lease.paths, lease)
    found = defaultdict[str, dict[str, Branch]](dict)
    for lease in leases:
        for path in _shown(lease, indexes[lease.scope]):
            found[lease.scope].setdefault(path, Branch(path, [])).leases.append(lease)
    return {scope: _nested(branches) for scope, branches in found.items()}


def _shown(lease: LeaseReport, index: PathIndex[LeaseReport]) -> list[str]:
    """A long lease shows only some of its paths: first those that others have or want."""

    def alone(path: str) -> bool:
        return all(other is lease for _, other in index.overlapping([path]))

    return sorted(lease.paths, key=alone)[:_MOST_PATHS]


def _nested(branches: dict[str, Branch]) -> list[Branch]:
    top = branches.pop(".", Branch(".", []))
    for path in sorted(branches):
        above = path.rpartition("/")[0]
        while above and above not in branches:
            above = above.rpartition("/")[0]
        branches.get(above, top).below.append(branches[path])
    return [top] if top.leases else top.below
