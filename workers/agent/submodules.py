"""Watches a checkout's submodules, since no change to one can land."""

import os
from collections.abc import Callable
from pathlib import Path

from wavelease.git import GitError
from workers.agent.changes import GITLINK, Change, index_entry, removal
from workers.agent.worktree import Worktree
from workers.git.mirror import Mirror


class Submodules:
    def __init__(self, mirror: Mirror, files: Worktree, scratch_index: Callable[[], Path]) -> None:
        self._mirror = mirror
        self._files = files
        self._scratch_index = scratch_index
        self._links: dict[bytes, bytes] = {}
        """Each one's path, and the commit that it pointed to before the agent."""
        self._trees: dict[bytes, str | None] = {}
        """Each one's path, and the tree of its files before the agent."""

    def add(self, path: bytes, commit: bytes) -> None:
        self._links[path], self._trees[path] = commit, None

    def present(self) -> list[bytes]:
        """Those that are still folders. `git add` can record what became of the others."""
        root = self._files.folder.resolve()
        folders = {path: root / os.fsdecode(path) for path in self._trees}
        return [path for path, at in folders.items() if at.is_dir() and at.resolve() == at]

    def mark_baseline(self) -> None:
        self._trees |= {path: self._tree(path) for path in self.present()}
        if self._links and (links := self._agents_links()) is not None:
            self._links = links

    def edited(self) -> dict[bytes, str]:
        """Those whose files have changed, each with the tree of its files now."""
        trees = {path: self._tree(path) for path in self.present()}
        return {path: tree for path, tree in trees.items() if tree and tree != self._trees[path]}

    def relinked_entries(self) -> list[bytes]:
        """Index entries for the links that the agent removed or repointed in its own index."""
        if not self._links or (links := self._agents_links()) is None:
            return []
        return [
            index_entry(GITLINK, links[path], path) if path in links else removal(path)
            for path in self.present()
            if links.get(path) != self._links.get(path)
        ]

    def touched(self, tree: str, changes: list[Change]) -> list[bytes]:
        """The submodules that these changes add, remove, repoint or replace."""
        found = {change.path for change in changes if GITLINK in (change.old_mode, change.new_mode)}
        if any(change.path == b".gitmodules" for change in changes):
            # A repository that .gitmodules does not name is only a folder, and lands as files.
            added = (self._agents_links() or {}).keys() - self._trees.keys()
            found |= added & self._declared(tree)
        return sorted(found)

    def _declared(self, tree: str) -> set[bytes]:
        query = ("--blob", f"{tree}:.gitmodules", "-z", "--get-regexp", r"^submodule\..*\.path$")
        listing = os.fsencode(self._mirror.git.maybe("config", *query) or "")
        return {entry.partition(b"\n")[2] for entry in listing.split(b"\0")}

    def _agents_links(self) -> dict[bytes, bytes] | None:
        """None if the agent's index is gone or broken, and so says nothing."""
        index = self._files.folder / ".git" / "index"
        if not index.is_file():
            return None
        git = self._files.git.using(GIT_INDEX_FILE=index)
        try:
            entries = git.fields("ls-files", "-z", "--stage")
        except GitError:
            return None
        links = (entry for entry in entries if entry.startswith(GITLINK))
        return {entry.partition(b"\t")[2]: entry.split()[1] for entry in links}

    def _tree(self, path: bytes) -> str | None:
        folder = self._files.path(path)
        if not any(folder.iterdir()):
            return None
        files = Worktree(self._mirror, folder, self._scratch_index())
        files.stage_all()
        return files.git("write-tree")
