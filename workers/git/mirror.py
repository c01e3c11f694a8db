"""A worker's own bare copy of a repository, and all its traffic with the original."""

import hashlib
import re
import threading
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path

from wavelease.base.paths import from_git
from wavelease.git.git import Git, GitError, checked_out_in, parse_refs
from wavelease.git.repository import local_folder
from workers.folders import remove
from workers.git.objects import Objects

_REMEMBERED_COMMITS = 10_000

# Set by a thread whose calls to a remote may have to be given up before their timeout.
abandon = ContextVar[Callable[[], bool] | None]("abandon", default=None)


class RemoteError(GitError):
    """The repository could not be reached, or refused."""

    @property
    def declined(self) -> bool:
        """A rule of the repository's forbids this push, so trying again is no use."""
        return re.search(r"\[remote rejected\].*(declined|deny|prohibited)", str(self)) is not None

    @property
    def refused(self) -> bool:
        """The repository has answered, and said no."""
        answers = r"\[remote rejected\]|error: 403|Authentication failed|[Pp]ermission.* denied"
        return re.search(answers, str(self)) is not None

    @property
    def missing(self) -> bool:
        """The repository has answered, and does not have what was asked for."""
        return re.search(r"not our ref|unadvertised object", str(self)) is not None


class Mirror(Objects):
    def __init__(self, folder: Path, location: str, git: Git) -> None:
        super().__init__(folder, git)
        self.location = location
        self._fetching = threading.Lock()
        self._complete: set[str] = set()
        if not (folder / "info" / "exclude").exists():
            remove(folder)
            git("init", "--quiet", "--bare", "--template=", folder)
            (folder / "info").mkdir()
        # Written last, so that a mirror that was only half made is made again.
        (folder / "info" / "exclude").write_text("")
        # The folder is ours alone, so any lock in it was left by a process that was killed.
        for stale in (*folder.glob("*.lock"), *folder.glob("refs/**/*.lock")):
            stale.unlink()

    def look_up(self, *names: str) -> dict[str, str]:
        """Where these refs, or patterns, point in the repository now."""
        return parse_refs(self._remote("ls-remote", "--", self.location, *names))

    def fetch(self, *commits: str, tip: str | None = None) -> None:
        """Get these commits. The first is kept as `tip`, so that the next fetch is a small one."""
        if self._complete.issuperset(commits):
            return
        with self._fetching:
            if missing := [commit for commit in commits if commit not in self._complete]:
                if tip and missing[0] == commits[0]:
                    missing[0] = f"+{missing[0]}:refs/tips/{digest(tip)}"
                self._fetch(*missing)
                self._remember(*commits)

    def fetch_tags(self) -> None:
        with self._fetching:
            self._fetch("+refs/tags/*:refs/tags/*")

    def push(self, updates: Mapping[str, str], expected: Mapping[str, str] | None = None) -> None:
        """Set all of these refs or none, if each in `expected` is still there. "" is no ref."""
        expected = expected or {}
        options = [f"--force-with-lease={ref}:{old}" for ref, old in expected.items()]
        if local_folder(self.location):
            # Whatever the repository's own config says, a working tree is never touched.
            options.append("--receive-pack=git -c receive.denyCurrentBranch=refuse receive-pack")
        specs = [f"{'' if ref in expected else '+'}{new}:{ref}" for ref, new in updates.items()]
        atomic = ["--atomic"] if len(updates) > 1 else []
        self._remote("push", "--quiet", *atomic, *options, "--", self.location, *specs)

    def working_tree(self, branch: str) -> str | None:
        """Where a local repository has this branch checked out."""
        folder = local_folder(self.location)
        return checked_out_in(folder, branch) if folder else None

    def default_branch(self) -> str | None:
        listing = self._remote("ls-remote", "--symref", "--", self.location, "HEAD")
        found = re.match(r"ref: refs/heads/(.+)\tHEAD", listing)
        return found[1] if found else None

    def commit(self, tree: str, parent: str | None, message: str, *merged: str | None) -> str:
        commit = super().commit(tree, parent, message, *merged)
        self._remember(commit)
        return commit

    def _remember(self, *commits: str) -> None:
        """Note commits whose whole history is here."""
        if len(self._complete) > _REMEMBERED_COMMITS:
            self._complete = set()
        self._complete.update(commits)

    def _fetch(self, *specs: str) -> None:
        quiet = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        self._remote("fetch", "--prune", *quiet, "--", self.location, *specs)

    def _remote(self, *arguments: str) -> str:
        try:
            return replace(self.git, abandon=abandon.get())(*arguments)
        except GitError as error:
            raise RemoteError(f"git {arguments[0]} {self.location}: {error}") from None


def names(files: list[bytes]) -> list[str]:
    return [from_git(name) for name in files]


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
