"""A folder of files seen through the worker's own git, never through a `.git` inside it."""

import os
import stat
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from wavelease.git.git import Git, GitError
from workers.folders import read_if_plain
from workers.git.objects import joined

_ANY_FILE = b"100644 e69de29bb2d1d6434b8b29ae775ad8c2e48c5391 0\t"


class Worktree:
    def __init__(self, git: Git, folder: Path, index: Path) -> None:
        self.folder = folder
        self.index = index
        self.git = replace(git, folder=folder).using(GIT_WORK_TREE=folder, GIT_INDEX_FILE=index)

    def with_empty_index(self, folder: Path | None = None) -> "Worktree":
        return Worktree(self.git, folder or self.folder, self.index.with_name(uuid4().hex))

    def stage_all(self, submodules: Sequence[bytes] = ()) -> list[str]:
        """Make the index match the files. Returns what git could not read."""
        skipped = [*submodules, *self._open_nested_repositories()]
        try:
            return self._add_all(but=skipped)
        except GitError as error:
            # Despite `--ignore-errors`, one file that git cannot convert stops it staging any.
            if error.status is None or not (refused := self._refused()):
                raise
        unreadable = self._add_all(but=[*skipped, *refused])
        return [reason for name, reason in refused.items() if self._stage_raw(name)] + unreadable

    def set_entries(self, entries: Sequence[bytes]) -> None:
        if entries:
            self.git("update-index", "-z", "--index-info", stdin=joined(entries))

    def overlook(self, files: Iterable[bytes]) -> None:
        """Their entries stand, whatever is in the folder."""
        if listing := joined(files):
            self.git("update-index", "--skip-worktree", "-z", "--stdin", stdin=listing)

    def path(self, name: bytes) -> Path:
        return self.folder / os.fsdecode(name)

    def is_plain_file(self, name: bytes) -> bool:
        return self.path(name).is_file() and not self.path(name).is_symlink()

    def _add_all(self, but: Sequence[bytes]) -> list[str]:
        pathspecs = [b".", *(b":(exclude,literal)" + path for path in but)]
        options = ("--all", "--ignore-errors", "--pathspec-from-file=-", "--pathspec-file-nul")
        try:
            self.git("add", *options, stdin=b"\0".join(pathspecs))
        except GitError as error:
            if error.status != 1:
                raise
            return [str(error)]
        return []

    def _refused(self) -> dict[bytes, str]:
        """The new or touched files that git will not store, each with its reason."""
        found = self.git.fields("diff-files", "-z", "--name-only", "--ignore-submodules")
        found += self.git.fields("ls-files", "-z", "--others", "--exclude-standard")
        waiting = [name for name in found if self.is_plain_file(name)]
        refused = {}
        while waiting:
            try:
                lines = b"".join(map(quoted_line, waiting))
                self.git("hash-object", "-w", "--stdin-paths", stdin=lines)
                break
            except GitError as error:
                # Git prints an id for each file, up to the one that it dies on.
                stored = error.output.count(b"\n")
                if error.status is None or stored >= len(waiting):
                    raise
                refused[waiting[stored]] = str(error)
                waiting = waiting[stored + 1 :]
        return refused

    def _stage_raw(self, name: bytes) -> bool:
        """Stage a file's bytes unconverted. False if the index had them."""
        path = self.path(name)
        blob = self.git.maybe("hash-object", "-w", "--no-filters", "--", path)
        if blob is None:
            return True
        mode = "100755" if path.stat().st_mode & stat.S_IXUSR else "100644"
        entry = f"{mode} {blob} 0\t".encode() + name
        pathspec = f":(literal){os.fsdecode(name)}"
        if entry in self.git.fields("ls-files", "-z", "--stage", "--", pathspec):
            return False
        self.set_entries([entry])
        return True

    def _open_nested_repositories(self) -> set[bytes]:
        """Git would record a folder that has its own `.git` as a link, and lose its files.

        It looks inside one below which the index has an entry, and then drops that entry.
        Returns the clones and linked worktrees, which are copies of other work and stay closed.
        """
        seen: set[bytes] = set()
        copies: set[bytes] = set()
        while nested := self._nested_repositories() - seen:
            copies |= {folder for folder in nested if _is_working_copy(self.path(folder))}
            self.set_entries([_ANY_FILE + one + b".wavelease-none" for one in nested - copies])
            seen |= nested
        return copies

    def _nested_repositories(self) -> set[bytes]:
        # Only `--killed` lists a repository that stands where the index has a file.
        found = set(self.git.fields("ls-files", "-z", "--others", "--killed", "--exclude-standard"))
        return {name for name in found if name.endswith(b"/")}


def _is_working_copy(folder: Path) -> bool:
    dot_git = folder / ".git"
    return not dot_git.is_dir() or b'[remote "' in read_if_plain(dot_git / "config")


def quoted_line(name: bytes) -> bytes:
    """A name for `--stdin-paths`, which has no `-z` but reads C quoting."""
    return b'"' + name.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n") + b'"\n'
