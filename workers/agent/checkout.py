"""A slot's reusable checkout: reset before an attempt, and read as one change after it."""

import os
import shutil
import threading
from dataclasses import dataclass, field
from pathlib import Path

from wavelease import paths
from wavelease.git import GitError
from wavelease.text import listed
from workers.agent.changes import Change, changes, removal
from workers.agent.moved import moved_entries
from workers.agent.renormalised import restored_entries
from workers.agent.submodules import Submodules
from workers.agent.worktree import Worktree
from workers.folders import emptied, remove
from workers.git.mirror import CACHES, Mirror, names


@dataclass(frozen=True)
class Snapshot:
    tree: str
    changed: list[str] = field(default_factory=list)
    problem: str | None = None
    """Why this change must not land."""


class Checkout:
    """The agent gets a `.git` of its own, new each time. The worker never runs git on it."""

    def __init__(self, mirror: Mirror, home: Path, start: str, tree: str | None = None) -> None:
        """`tree` holds earlier work on `start`, which is then part of the change."""
        self.folder = home / "checkout"
        self.start = start
        self.objects = mirror.folder / "objects"
        self.mirror = mirror
        self._home = home
        self._files = Worktree(mirror, self.folder, home / "index")
        self._git = self._files.git
        self._copied: list[str] = []
        self._submodules = Submodules(mirror, self._files, self._scratch_index)
        self.start_tree = mirror.git("rev-parse", f"{start}^{{tree}}")
        self._given = self._baseline = tree or self.start_tree
        self._staging = threading.Lock()
        self._sealed = False
        self._began = 0
        """When the agent got the folder, by the file system's clock."""

    def reset(self, branch: str, tags: str) -> None:
        """Ignored files stay, so that `setup` is warm."""
        try:
            self._reset()
        except (GitError, OSError):
            emptied(self._home)
            self._reset()
        self._make_dot_git(branch, tags)
        self._mark_time()

    def copy_in(self, working_tree: Path, files: list[str]) -> None:
        # Noted on disk first, so that the next attempt removes them even if this worker is killed.
        (self._home / "copied").write_text("\n".join(files))
        self._copied = files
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

    def mark_baseline(self) -> None:
        """What `setup` wrote is not part of the change."""
        with self._staging:
            # Otherwise taking out `setup`'s part would put old line ends into an edited file.
            self._baseline = self._not_renormalised(self._tree(self._files)[0])
            self._submodules.mark_baseline()
            self._mark_time()

    def unchanged(self, leased: list[str]) -> dict[str, bool]:
        """Safe to ask while the agent runs. Once it has ended, the answer is no."""
        with self._staging:
            if self._sealed:
                return dict.fromkeys(leased, False)
            changed = self._git.fields("diff", "--name-only", "-z", "--ignore-submodules")
            changed += self._git.fields("ls-files", "-z", "--others", "--exclude-standard")
        changed += [change.path for change in self._changes(self._given)]
        files = [name.rstrip("/") for name in names(changed)]
        return {path: not paths.covered(files, [path]) for path in leased}

    def draft(self) -> str:
        """As `snapshot`, but safe while the agent runs; edits inside submodules are left out."""
        index = self._home / "draft-index"
        with self._staging:
            shutil.copy2(self._files.index, index)
        tree, _ = self._tree(Worktree(self.mirror, self.folder, index))
        return self._not_renormalised(self._without_setup(tree))

    def snapshot(self) -> Snapshot:
        """The start commit's tree with the agent's change, whether or not it committed any."""
        with self._staging:
            self._sealed = True
            tree, unreadable = self._tree(self._files)
        tree = self._without_setup(tree)
        found = self._changes(tree)
        entries = restored_entries(self._files, self.start, found) + self._stage_moved(found)
        if entries := entries + self._submodules.relinked_entries():
            tree = self._edited(tree, entries)
            found = self._changes(tree)
        for path, files in self._submodules.edited().items():
            tree = self._edited(tree, [removal(path)], graft=(path, files))
            found = self._changes(tree)
        problems = [f"git could not read every file: {unreadable}"] if unreadable else []
        touched = names(self._submodules.touched(tree, found))
        problems += [f"it edited the submodule {name}" for name in touched]
        changed = [change.path for change in found]
        if large := self._lfs_files(changed):
            problems.append(f"it edited files kept in Git LFS: {listed(large)}")
        problem = f"nothing landed: {'; '.join(problems)}" if problems else None
        return Snapshot(tree, names(changed), problem)

    def _reset(self) -> None:
        if self.folder.is_symlink():
            self.folder.unlink()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.remove_copies()
        remove(self.folder / ".git")
        for stale in self._home.glob("*.lock"):
            stale.unlink()
        self._git("read-tree", "--reset", "-u", self._given)
        # Removing an untracked .gitignore uncovers the files that it hid from that same pass.
        while ".gitignore" in self._git("clean", "-ffd"):
            pass
        for entry in self._git.fields("ls-tree", "-r", "-d", "-z", self._given):
            header, _, path = entry.partition(b"\t")
            if b" commit " in header:
                self._submodules.add(path, header.split()[2])
                emptied(self.folder / os.fsdecode(path))
            else:
                remove(self.folder / os.fsdecode(path) / ".git")

    def _make_dot_git(self, branch: str, tags: str) -> None:
        author = self._git.env
        name, email = (_quoted(author[f"GIT_AUTHOR_{part}"]) for part in ("NAME", "EMAIL"))
        files = {
            "HEAD": f"ref: refs/heads/{branch}\n",
            "config": f"[core]\nbare = false\n[user]\nname = {name}\nemail = {email}\n",
            f"refs/heads/{branch}": f"{self.start}\n",
            "packed-refs": tags,
            "objects/info/alternates": f"{self.objects}\n",
            "info/exclude": CACHES,
        }
        dot_git = self.folder / ".git"
        for path, content in files.items():
            (dot_git / path).parent.mkdir(parents=True, exist_ok=True)
            (dot_git / path).write_bytes(os.fsencode(content))
        (dot_git / "hooks").mkdir()
        shutil.copy2(self._files.index, dot_git / "index")

    def _tree(self, files: Worktree) -> tuple[str, str | None]:
        unreadable = files.stage_all(self._submodules.present())
        files.follow(self.folder / ".git" / "index")
        files.unstage(self._copied)
        return files.git("write-tree"), unreadable

    def _not_renormalised(self, tree: str) -> str:
        entries = restored_entries(self._files, self.start, self._changes(tree))
        return self._edited(tree, entries) if entries else tree

    def _changes(self, tree: str) -> list[Change]:
        return changes(self.mirror.git, self.start_tree, tree)

    def _mark_time(self) -> None:
        marker = self._home / "began"
        marker.touch()
        self._began = marker.stat().st_ctime_ns

    def _stage_moved(self, found: list[Change]) -> list[bytes]:
        scratch = Worktree(self.mirror, self.folder, self._scratch_index())
        entries = moved_entries(self._files, scratch, found, self._began, self._copied)
        if entries:
            # The next reset removes an ignored file only if the index has it.
            self._files.set_entries(entries)
        return entries

    def _without_setup(self, tree: str) -> str:
        if self._baseline == self._given:
            return tree
        if tree == self._baseline:
            return self._given
        before = self.mirror.commit(self._baseline, None, "after setup")
        after = self.mirror.commit(tree, before, "after the agent")
        merged, conflicts = self.mirror.apply(after, before, onto=self._given)
        if not conflicts:
            return merged
        # Where the agent built on what `setup` wrote, its version of the file stands.
        wanted, listing = set(conflicts), self._git.fields("ls-tree", "-r", "-z", tree)
        entries = [removal(path) for path in conflicts]
        entries += [entry for entry in listing if entry.partition(b"\t")[2] in wanted]
        return self._edited(merged, entries)

    def _edited(
        self, tree: str, entries: list[bytes], graft: tuple[bytes, str] | None = None
    ) -> str:
        """`tree` with these index entries, and another tree put in."""
        git = self._git.using(GIT_INDEX_FILE=self._scratch_index())
        git("read-tree", tree)
        git("update-index", "-z", "--index-info", stdin=b"\0".join(entries) + b"\0")
        if graft:
            git("read-tree", f"--prefix={os.fsdecode(graft[0])}/", graft[1])
        return git("write-tree")

    def _lfs_files(self, changed: list[bytes]) -> list[str]:
        present = [name for name in changed if (self.folder / os.fsdecode(name)).is_file()]
        if not present:
            return []
        found = self._git.fields("check-attr", "-z", "--stdin", "filter", stdin=b"\0".join(present))
        return names([found[i] for i in range(0, len(found), 3) if found[i + 2] == b"lfs"])

    def _scratch_index(self) -> Path:
        index = self._home / "scratch-index"
        index.unlink(missing_ok=True)
        return index


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
