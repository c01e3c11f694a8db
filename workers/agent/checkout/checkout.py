"""A slot's reusable checkout: reset before an attempt, and read as one change after it."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from wavelease.base import paths
from wavelease.git import refs
from wavelease.git.git import GitError
from workers.agent.checkout.agent_repo import AgentRepo, Stamps, stamps
from workers.agent.checkout.change.reading import Baseline, Reading, Snapshot, is_saved_branch
from workers.agent.checkout.change.submodules import Submodules
from workers.agent.checkout.dot_git import CACHES, Surroundings, make_dot_git
from workers.agent.checkout.filters import RunInside
from workers.agent.checkout.leaks import Known
from workers.agent.checkout.leftovers import Leftovers, put_back
from workers.agent.checkout.restoring import Restored
from workers.agent.checkout.setup_changes import Lease
from workers.agent.checkout.worktree import Worktree
from workers.folders import emptied, read_if_plain, remove
from workers.git.mirror import Mirror

T = TypeVar("T")

_KEPT_IN_HOME = ("checkout", "index", "leftovers", "copied")


class Checkout:
    def __init__(
        self,
        mirror: Mirror,
        home: Path,
        start: str,
        around: Surroundings,
        lease: Lease,
        leftovers_key: str | None,
        secrets: Known | None = None,
    ) -> None:
        self.folder = home / "checkout"
        self.start = start
        self.start_tree = mirror.tree(start)
        self.objects = mirror.folder / "objects"
        self.mirror = mirror
        self.base = around.base or start
        self._home = home
        self._secrets = secrets
        self._around = around
        self._lease = lease
        options = (*mirror.git.options, "-c", f"core.excludesFile={home / 'ignores'}")
        # This index only ever holds what was checked out. Each reading works on a copy.
        self._files = Worktree(replace(mirror.git, options=options), self.folder, home / "index")
        self._leftovers = Leftovers(self._files, home / "leftovers", leftovers_key)
        self._stamps = Stamps()
        self._sealed = False
        self._for_setup: str | None = None
        self._base: Baseline

    def reset(self, restored: Restored, for_check: bool = False) -> None:
        """To the start commit, with any earlier work staged as part of the change."""
        given = restored.tree or self.start_tree
        around = replace(self._around, refs={**self._around.refs, **restored.branches})
        try:
            submodules = self._check_out(given, for_check)
        except (GitError, OSError):
            emptied(self._home)
            submodules = self._check_out(given, for_check)
        make_dot_git(self.mirror, self._files, self.start, around)
        self._stamps = stamps(self.folder / ".git")
        self._base = Baseline(
            start=self.start,
            start_tree=self.start_tree,
            given=given,
            tree=given,
            head=self.start,
            around=around,
            commits=frozenset(c for ref, c in around.refs.items() if not is_saved_branch(ref)),
            began=self._now(),
            lease=self._lease,
            conflicted=restored.conflicted,
            submodules=submodules,
            secrets=self._secrets,
        )

    @contextmanager
    def as_it_lands(self, snapshot: Snapshot, message: str) -> Iterator[None]:
        """Meanwhile the checkout holds this change, committed, and nothing else of the agent's."""
        aside = self._home / "aside"
        commit = self.mirror.commit(snapshot.tree, self.start, message)
        self._check_out(snapshot.tree, for_check=True, aside=aside)
        make_dot_git(self.mirror, self._files, commit, self._around)
        try:
            yield
        finally:
            if aside.is_dir():
                put_back(aside, self.folder)
            remove(aside)

    def copy_in(self, working_tree: Path, files: list[str]) -> None:
        # Noted on disk first, so that the next attempt removes them even if this worker is killed.
        (self._home / "copied").write_text("\n".join(files))
        self._base = replace(self._base, copied=files)
        for name in files:
            source, target = working_tree / name, self.folder / name
            if not target.parent.resolve().is_relative_to(self.folder.resolve()):
                raise OSError(f"{name} lies behind a link that leaves the checkout")
            target.parent.mkdir(parents=True, exist_ok=True)
            remove(target)
            if source.is_dir():
                shutil.copytree(source, target, symlinks=True)
            else:
                shutil.copy2(source, target)

    def remove_copies(self) -> None:
        record = self._home / "copied"
        if record.exists():
            for target in (self.folder / name for name in record.read_text().splitlines()):
                if target.parent.resolve().is_relative_to(self.folder.resolve()):
                    remove(target)
            record.unlink()

    def before_setup(self) -> None:
        """Earlier work is committed meanwhile: `git-crypt unlock`, for one, wants a clean tree."""
        if not self._sealed and self._base.given != self.start_tree:
            self._for_setup = self.mirror.commit(self._base.given, self.start, "Earlier work")
            self._move_branch(self.start, self._for_setup)

    def note_setup(self) -> None:
        """What `setup` wrote may outlive the attempt, and is not part of the change."""
        if self._for_setup and not self._sealed:
            self._move_branch(self._for_setup, self.start)
        self._leftovers.note_setup()
        if not self._sealed:
            self._base = replace(self._read(Reading.after_setup), began=self._now())

    def unchanged(self, leased: list[str]) -> dict[str, bool]:
        """Safe to ask while the agent runs. Once it has ended, the answer is no."""
        changed = [] if self._sealed else self.draft().changed
        return {path: not (self._sealed or paths.covered(changed, [path])) for path in leased}

    def changed_since(self, commit: str) -> list[bytes]:
        """The files that differ from this commit's, whoever has changed them."""
        return self._read(lambda reading: reading.changed_since(commit))

    def is_unlocked(self, name: str) -> bool:
        """Git stores this file through a filter, and `setup` has put its own text in place."""
        return os.fsencode(name) in self._base.unlocked.blobs

    def draft(self) -> Snapshot:
        return self._read(Reading.draft)

    def snapshot(self, run: RunInside | None = None) -> Snapshot:
        """The start commit's tree with the agent's change, whether or not it committed any."""
        self._sealed = True

        def take(reading: Reading) -> Snapshot:
            snapshot = reading.snapshot(run)
            landing = reading.files
            if snapshot.tree != reading.staged:
                landing = reading.files.with_empty_index()
                landing.git("read-tree", snapshot.tree)
            added = paths.uncovered(self._leftovers.added(landing), self._base.copied)
            return replace(snapshot, set_aside=snapshot.set_aside + added)

        try:
            return self._read(take)
        except GitError as error:
            if error.status is None:
                raise
            files_only = self._read(take, found={})
            problem = f"its .git is damaged, so only its files were read ({error})"
            return replace(files_only, problems=[problem, *files_only.problems])

    def reopen(self) -> None:
        """The agent goes on after a snapshot."""
        self._sealed = False

    def _read(self, look: Callable[[Reading], T], found: Stamps | None = None) -> T:
        dot_git = self.folder / ".git"
        found = stamps(dot_git) if found is None else found
        with TemporaryDirectory(dir=self._home) as scratch:
            repo = AgentRepo(self.mirror, dot_git, Path(scratch), found)
            return look(Reading(repo, self._files, self._base, touched=found != self._stamps))

    def _check_out(self, tree: str, for_check: bool, aside: Path | None = None) -> Submodules:
        if self.folder.is_symlink():
            self.folder.unlink()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.remove_copies()
        remove(self.folder / ".git")
        # Tools look upward for node_modules and config, and an agent may put a worktree here.
        for entry in self._home.iterdir():
            if entry.name not in _KEPT_IN_HOME:
                remove(entry)
        (self._home / "ignores").write_bytes(CACHES + self._around.ignores)
        git, links = self._files.git, {}
        deleted = ("diff-index", "--cached", "--name-only", "--diff-filter=A", tree)
        strict = for_check or bool(self._leftovers.has_output and git(*deleted))
        git("read-tree", "--reset", "-u", tree)
        for line in git.fields("ls-tree", "-r", "-d", "-z", tree):
            header, _, path = line.partition(b"\t")
            if b" commit " in header:
                links[path] = header.split()[2]
                emptied(self.folder / os.fsdecode(path))
            else:
                remove(self.folder / os.fsdecode(path) / ".git")
        self._leftovers.clear(tree, strict=strict, aside=aside)
        return Submodules(links, dict.fromkeys(links))

    def _move_branch(self, old: str, new: str) -> None:
        ref = self.folder.resolve() / ".git" / refs.branch(self._around.branch)
        if ref.resolve() == ref and read_if_plain(ref).strip() == old.encode():
            ref.unlink()
            ref.write_text(f"{new}\n")

    def _now(self) -> int:
        """A time, by the file system's clock, that is later than that of any file so far."""
        marker = self._home / "began"
        marker.touch()
        before = marker.stat().st_ctime_ns
        while (now := marker.stat().st_ctime_ns) == before:
            time.sleep(0.0005)
            marker.touch()
        return now
