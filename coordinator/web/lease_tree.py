"""Arranges leases by path, so that whoever waits stands beside whoever is in the way."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from wavelease.report import LeaseReport

_MOST_PATHS = 20


@dataclass
class Branch:
    path: str
    leases: list[LeaseReport]
    below: list["Branch"] = field(default_factory=list)


def by_scope(leases: Iterable[LeaseReport]) -> dict[str, list[Branch]]:
    """A path hangs under the nearest leased path above it. A long lease shows its first paths."""
    found = defaultdict[str, dict[str, Branch]](dict)
    for lease in leases:
        for path in lease.paths[:_MOST_PATHS]:
            found[lease.scope].setdefault(path, Branch(path, [])).leases.append(lease)
    return {scope: _nested(branches) for scope, branches in found.items()}


def _nested(branches: dict[str, Branch]) -> list[Branch]:
    top = branches.pop(".", Branch(".", []))
    for path in sorted(branches):
        above = path.rpartition("/")[0]
        while above and above not in branches:
            above = above.rpartition("/")[0]
        branches.get(above, top).below.append(branches[path])
    return [top] if top.leases else top.below
