"""A worker's own bare copy of a repository, and all its traffic with the original."""

import hashlib
import re
import shlex
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from math import inf
from pathlib import Path
from weakref import WeakValueDictionary

from wavelease.base.paths import from_git
from wavelease.git import identity, refs
from wavelease.git.credentials import logged_in
from wavelease.git.git import Git, GitError, checked_out_in, parse_refs
from wavelease.git.repository import local_folder
from workers.folders import remove
from workers.git import signing
from workers.git.objects import Objects

# A call that has moved nothing for this long is taken to hang. The remote may still answer it.
SILENT_AFTER = 10.0
# Then it is given up. Before it sends a large repository, a remote may think for a long time.
_GIVE_UP_AFTER = {"fetch": 300.0, "push": 120.0, "ls-remote": 60.0}
# For the git at the other end of a local repository, which gets none of our options.
_LOCAL = "git -c core.bigFileThreshold=16m"
_REMEMBERED_COMMITS = 10_000

# Set by a thread whose calls to a remote may have to be given up before their timeout.
abandon = ContextVar[Callable[[], bool] | None]("abandon", default=None)
# Set by a thread that has something better to do than to be the second whose call hangs.
impatient = ContextVar("impatient", default=False)
# Set by a thread that wants to hear when its call hangs.
on_silence = ContextVar[Callable[[], None] | None]("on_silence", default=None)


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
    def for_good(self) -> bool:
        """It would refuse the same again, until a person changes something."""
        causes = (
            r"error: 40[13]|Authentication failed|could not read Username|[Pp]ermission.* denied"
            r"|does not support --atomic|without `?workflows?`? (scope|permission)"
            r"|service not enabled|not allowed to push|Write access to repository not granted"
        )
        return self.declined or re.search(causes, str(self)) is not None

    @property
    def hung(self) -> bool:
        return "gave no answer" in str(self) or "was still busy" in str(self)

    @property
    def missing(self) -> bool:
        """The repository has answered, and does not have what was asked for."""
        return re.search(r"not our ref|unadvertised object", str(self)) is not None


class Mirror(Objects):
    def __init__(self, folder: Path, location: str, git: Git) -> None:
        super().__init__(folder, git)
        self.location = location
        self._turns = WeakValueDictionary[str, threading.Semaphore]()
        self._silent: dict[object, float] = {}
        """The calls that hang, and when each began."""
        self._lock = threading.Lock()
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
        # Unless it is asked for branches alone, a remote lists every ref that it has.
        only = ["--heads"] if all(name.startswith("refs/heads/") for name in names) else []
        return parse_refs(self._remote("ls-remote", *only, "--", self.location, *names))

    @contextmanager
    def turn(self, at: str) -> Iterator[None]:
        """For work that would otherwise be done twice. The wait ends if the remote hangs."""
        with self._lock:
            turn = self._turns.setdefault(at, threading.Semaphore())
        while not turn.acquire(timeout=0.25):
            if reason := self._why_stop(time.monotonic()):
                raise RemoteError(f"the wait for {self.location} {reason}")
        try:
            yield
        finally:
            turn.release()

    def require_an_answering_remote(self) -> None:
        if self._silent:
            raise RemoteError(f"{self.location} has not answered another task's call")

    def fetch(self, *commits: str, tip: str | None = None) -> None:
        """Get these commits. The first is kept as `tip`, so that the next fetch is a small one."""
        if self._complete.issuperset(commits):
            return
        with self.turn("fetching"):
            if missing := [commit for commit in commits if commit not in self._complete]:
                if tip and missing[0] == commits[0]:
                    missing[0] = f"+{missing[0]}:refs/tips/{digest(tip)}"
                self._fetch(*missing)
                self._remember(*commits)

    def fetch_tags(self) -> None:
        with self.turn("fetching"):
            self._fetch("+refs/tags/*:refs/tags/*")

    def push(
        self,
        updates: Mapping[str, str],
        expected: Mapping[str, str] | None = None,
        atomic: bool = False,
    ) -> None:
        """Set all of these refs or none, if each in `expected` is still there. "" is no ref."""
        expected = expected or {}
        options = [f"--force-with-lease={ref}:{old}" for ref, old in expected.items()]
        if local_folder(self.location):
            options.append(f"--receive-pack={_local_receiver(updates)}")
        specs = [f"{'' if ref in expected else '+'}{new}:{ref}" for ref, new in updates.items()]
        options += ["--atomic"] if len(updates) > 1 or atomic else []
        self._remote("push", "--quiet", *options, "--", self.location, *specs)

    def require_right_to_push(self) -> None:
        """It changes nothing. A rule for one branch shows only in a real push."""
        self._remote("push", "--quiet", "--dry-run", "--", self.location, ":refs/wavelease/probe")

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

    def commit_to_land(
        self, tree: str, parents: Sequence[str], message: str, author: str | None = None
    ) -> str:
        """The author is the committer too, unless WAVELEASE_GIT_AUTHOR names one."""
        has_no_name = identity.as_variables(identity.NOBODY).items() <= self.git.env.items()
        roles = ["AUTHOR", "COMMITTER"] if has_no_name else ["AUTHOR"]
        git = self.git.using(**identity.as_variables(author, *roles)) if author else self.git
        flags = [*signing.flags(git), *(part for parent in parents for part in ("-p", parent))]
        self._remember(commit := git("commit-tree", *flags, tree, stdin=message.encode()))
        return commit

    def _remember(self, *commits: str) -> None:
        """Note commits whose whole history is here."""
        if len(self._complete) > _REMEMBERED_COMMITS:
            self._complete = set()
        self._complete.update(commits)

    def _fetch(self, *specs: str) -> None:
        quiet = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        local = [f"--upload-pack={_LOCAL} upload-pack"] if local_folder(self.location) else []
        self._remote("fetch", "--prune", *quiet, *local, "--", self.location, *specs)

    def _remote(self, *arguments: str) -> str:
        call, began = object(), time.monotonic()

        def why_stop(silent_for: float) -> str | None:
            if silent_for < SILENT_AFTER:
                self._silent.pop(call, None)
                return self._why_stop(-inf)
            self._silent[call] = began
            if tell := on_silence.get():
                tell()
            if silent_for > _GIVE_UP_AFTER[arguments[0]]:
                return f"gave no answer in {silent_for:.0f} s"
            return self._why_stop(began)

        try:
            return replace(logged_in(self.git, self.location), abandon=why_stop)(*arguments)
        except GitError as error:
            raise RemoteError(f"git {arguments[0]} {self.location}: {error}") from None
        finally:
            self._silent.pop(call, None)

    def _why_stop(self, waiting_since: float) -> str | None:
        if (is_unwanted := abandon.get()) and is_unwanted():
            return "was still busy, and was ended"
        if impatient.get() and any(began < waiting_since for began in list(self._silent.values())):
            return "gave no answer, as another task's call has not"
        return None


def _local_receiver(updated: Iterable[str]) -> str:
    # Whatever the repository's own config says, a working tree is never touched.
    settings = ["receive.denyCurrentBranch=refuse"]
    # There is a fence for each change that ever landed, and a push needs to hear only of its own.
    fences = refs.landed("")
    settings.append(f"receive.hideRefs={fences}")
    settings += [f"receive.hideRefs=!{ref}" for ref in updated if ref.startswith(fences)]
    return " ".join([_LOCAL, *(f"-c {shlex.quote(one)}" for one in settings), "receive-pack"])


def names(files: list[bytes]) -> list[str]:
    return [from_git(name) for name in files]


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
