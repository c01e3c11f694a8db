"""Watches a checkout's submodules, since no change to one can land."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from workers.agent.checkout.agent_repo import Entry
from workers.agent.checkout.change import staging
from workers.agent.checkout.worktree import Worktree
from workers.git.changes import GITLINK, Change, index_entry, removal

Index = dict[bytes, Entry] | None
"""The agent's, or None if it is gone or untouched, and so says nothing."""


@dataclass(frozen=True)
class Submodules:
    """As they were before the agent."""

    links: Mapping[bytes, bytes] = field(default_factory=dict)
    """Each one's path, and the commit that it pointed to."""
    trees: Mapping[bytes, str | None] = field(default_factory=dict)
    """Each one's path, and the tree of its files."""

    def present(self, files: Worktree) -> list[bytes]:
        """Those that are still folders. `git add` can record what became of the others."""
        root = files.folder.resolve()
        folders = {path: root / os.fsdecode(path) for path in self.trees}
        return [path for path, at in folders.items() if at.is_dir() and at.resolve() == at]

    def after_setup(self, files: Worktree, index: Index) -> "Submodules":
        trees = {path: _tree(files, path) for path in self.present(files)}
        return Submodules(self.links if index is None else _links(index), {**self.trees, **trees})

    def edited(self, files: Worktree) -> dict[bytes, str]:
        """Those whose files have changed, each with the tree of its files now."""
        trees = {path: _tree(files, path) for path in self.present(files)}
        return {path: tree for path, tree in trees.items() if tree and tree != self.trees[path]}

    def relinked_entries(self, files: Worktree, index: Index) -> list[bytes]:
        """Index entries for the links that the agent removed or repointed in its own index."""
        if index is None:
            return []
        links = _links(index)
        return [
            index_entry(GITLINK, links[path], path) if path in links else removal(path)
            for path in self.present(files)
            if links.get(path) != self.links.get(path)
        ]

    def touched(
        self, files: Worktree, index: Index, tree: str, changes: list[Change]
    ) -> list[bytes]:
        """The submodules that these changes add, remove, repoint or replace."""
        found = {change.path for change in changes if GITLINK in (change.old_mode, change.new_mode)}
        if any(change.path == b".gitmodules" for change in changes):
            # A repository that .gitmodules does not name is only a folder.
            found |= (_links(index or {}).keys() - self.trees.keys()) & _declared(files, tree)
        return sorted(found)


def _declared(files: Worktree, tree: str) -> set[bytes]:
    query = ("--blob", f"{tree}:.gitmodules", "-z", "--get-regexp", r"^submodule\..*\.path$")
    listing = os.fsencode(files.git.maybe("config", *query) or "")
    return {entry.partition(b"\n")[2] for entry in listing.split(b"\0")}


def _links(index: dict[bytes, Entry]) -> dict[bytes, bytes]:
    return {path: entry.object_id for path, entry in index.items() if entry.mode == GITLINK}


def _tree(files: Worktree, path: bytes) -> str | None:
    folder = files.path(path)
    return staging.staged_tree(files.with_empty_index(folder))[0] if any(folder.iterdir()) else None
