"""A folder of files seen through the worker's own git, never through a `.git` inside it."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from wavelease.git import GitError
from wavelease.text import listed
from workers.git.mirror import Mirror

_ANY_FILE = b"100644 e69de29bb2d1d6434b8b29ae775ad8c2e48c5391 0\t"


class Worktree:
    def __init__(self, mirror: Mirror, folder: Path, index: Path) -> None:
        self.folder = folder
        self.index = index
        self.git = replace(mirror.git, folder=folder).using(
            GIT_WORK_TREE=folder, GIT_INDEX_FILE=index
        )

    def stage_all(self, submodules: Sequence[bytes] = ()) -> str | None:
        """Make the index match the files. Returns what git could not read, if anything."""
        self._open_nested_repositories()
        try:
            return self._add_all(but=submodules)
        except GitError as error:
            # Despite `--ignore-errors`, one file that git cannot convert stops it staging any.
            if error.status is None or not (refused := self._refused()):
                raise
        unreadable = self._add_all(but=[*submodules, *refused])
        reasons = [reason for name, reason in refused.items() if self._stage_raw(name)]
        return listed(filter(None, [*reasons, unreadable])) or None

    def set_entries(self, entries: Sequence[bytes]) -> None:
        listing = b"".join(entry + b"\0" for entry in entries)
        self.git("update-index", "-z", "--index-info", stdin=listing)

    def path(self, name: bytes) -> Path:
        return self.folder / os.fsdecode(name)

    def is_plain_file(self, name: bytes) -> bool:
        return self.path(name).is_file() and not self.path(name).is_symlink()

    def follow(self, other_index: Path) -> None:
        """Track and untrack ignored files as another index has: `git add -f`, `git rm --cached`."""
        listing = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
        if not other_index.is_file():
            return
        # The agent's index is only data, but it may be broken data.
        with suppress(GitError):
            theirs = set(self.git.using(GIT_INDEX_FILE=other_index).fields(*listing))
            ours = set(self.git.fields(*listing))
            self._update(["--add", "--remove"], theirs - ours)
            self._update(["--force-remove"], ours - theirs)

    def unstage(self, paths: Sequence[str]) -> None:
        if paths:
            literal = self.git.using(GIT_LITERAL_PATHSPECS="1")
            self._update(["--force-remove"], set(literal.fields("ls-files", "-z", "--", *paths)))

    def _add_all(self, but: Sequence[bytes]) -> str | None:
        pathspecs = [b".", *(b":(exclude,literal)" + path for path in but)]
        options = ("--all", "--ignore-errors", "--pathspec-from-file=-", "--pathspec-file-nul")
        try:
            self.git("add", *options, stdin=b"\0".join(pathspecs))
        except GitError as error:
            if error.status != 1:
                raise
            return str(error)
        return None

    def _refused(self) -> dict[bytes, str]:
        """The new or touched files that git will not store, each with its reason."""
        found = self.git.fields("diff-files", "-z", "--name-only", "--ignore-submodules")
        found += self.git.fields("ls-files", "-z", "--others", "--exclude-standard")
        waiting = [name for name in found if self.is_plain_file(name)]
        refused = {}
        while waiting:
            try:
                self.git("hash-object", "-w", "--stdin-paths", stdin=b"".join(map(_line, waiting)))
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
        """Stage a file's bytes unconverted. False if the index had them, as after `setup`."""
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

    def _update(self, options: list[str], files: set[bytes]) -> None:
        if files:
            listing = b"".join(name + b"\0" for name in files)
            self.git("update-index", *options, "-z", "--stdin", stdin=listing)

    def _open_nested_repositories(self) -> None:
        """Git would record a folder that has its own `.git` as a link, and lose its files.

        It looks inside one below which the index has an entry, and then drops that entry.
        """
        opened: set[bytes] = set()
        while nested := self._nested_repositories() - opened:
            self.set_entries([_ANY_FILE + folder + b".wavelease-none" for folder in nested])
            opened |= nested

    def _nested_repositories(self) -> set[bytes]:
        # Only `--killed` lists a repository that stands where the index has a file.
        found = set(self.git.fields("ls-files", "-z", "--others", "--killed", "--exclude-standard"))
        return {name for name in found if name.endswith(b"/")}


def _line(name: bytes) -> bytes:
    """A name for `--stdin-paths`, which has no `-z` but reads C quoting."""
    return b'"' + name.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n") + b'"\n'
