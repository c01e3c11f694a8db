"""Takes what `setup` wrote out of a change, unless the task was there to write it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from wavelease.base import paths
from workers.git.changes import Change
from workers.git.objects import Objects

_LOCK_FILE = re.compile(
    r"(^|[/._-])lock(b|file|ed)?(\.\w+)?$|(^|/)(go\.(work\.)?sum|npm-shrinkwrap\.json)$"
    r"|(^|/)Package\.resolved$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Lease:
    writes: Sequence[str] = ()
    dynamic: bool = False

    def claims(self, path: str, rewritten: bool, staged: bool) -> bool:
        """Whether a file is the task's work although it is just as `setup` left it."""
        if path in self.writes:
            return _is_lock_file(path) or rewritten or staged
        covers = self.dynamic or bool(paths.covered([path], self.writes))
        return covers and _is_lock_file(path) and rewritten


def without_setup(
    objects: Objects, given: str, baseline: str, tree: str, claims: Callable[[Change], bool]
) -> str:
    """`setup` turned the tree `given` into `baseline`, and the agent turned that into `tree`."""
    if baseline == given:
        return tree
    edits = {change.path: change for change in objects.changes(baseline, tree)}
    merged, conflicts = objects.apply_trees(baseline, tree, onto=given) if edits else (given, [])
    by_setup = objects.changes(given, baseline)
    # Half of a lock file's changes would describe nothing that was ever installed.
    whole = {one.path for one in by_setup if one.path in edits and _is_lock_file(_name(one))}
    whole |= {one.path for one in by_setup if one.path not in edits and claims(one)}
    # Where the agent built on what `setup` wrote, its version of the file stands.
    whole |= set(conflicts)
    if not whole:
        return merged
    differences = objects.changes(merged, tree)
    return objects.edited(merged, [one.new_entry for one in differences if one.path in whole])


def _name(change: Change) -> str:
    return paths.from_git(change.path)


def _is_lock_file(path: str) -> bool:
    return _LOCK_FILE.search(path) is not None
