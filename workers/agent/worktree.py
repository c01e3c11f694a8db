"""A folder of files seen through the worker's own git, never through a `.git` inside it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from wavelease.git import GitError
from workers.git.mirror import Mirror


class Worktree:
    def __init__(self, mirror: Mirror, folder: Path, index: Path) -> None:
        self.folder = folder
        self.index = index
        self.git = replace(mirror.git, folder=folder).using(
            GIT_WORK_TREE=folder, GIT_INDEX_FILE=index
        )

    def stage_all(self, submodules: Sequence[bytes] = ()) -> str | None:
        """Make the index match the files. Returns what git could not read, if anything."""
        pathspecs = [b".", *(b":(exclude,literal)" + path for path in submodules)]
        options = ("--all", "--ignore-errors", "--pathspec-from-file=-", "--pathspec-file-nul")
        with self._nested_repositories_hidden():
            try:
                self.git("add", *options, stdin=b"\0".join(pathspecs))
            except GitError as error:
                if error.status != 1:
                    raise
                return str(error)
        return None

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

    def _update(self, options: list[str], files: set[bytes]) -> None:
        if files:
            listing = b"".join(name + b"\0" for name in files)
            self.git("update-index", *options, "-z", "--stdin", stdin=listing)

    @contextmanager
    def _nested_repositories_hidden(self) -> Iterator[None]:
        """Git would record a folder that has its own `.git` as a link, and lose its files."""
        hidden: dict[Path, Path] = {}
        with TemporaryDirectory(dir=self.index.parent) as hiding_place:
            try:
                while nested := self._nested_repositories():
                    for dot_git in nested:
                        hidden[dot_git] = dot_git.rename(Path(hiding_place, str(len(hidden))))
                yield
            finally:
                for dot_git, moved in hidden.items():
                    moved.rename(dot_git)

    def _nested_repositories(self) -> list[Path]:
        # Only `--killed` lists a repository that stands where the index has a file.
        found = set(self.git.fields("ls-files", "-z", "--others", "--killed", "--exclude-standard"))
        return [self.folder / os.fsdecode(n) / ".git" for n in found if n.endswith(b"/")]
