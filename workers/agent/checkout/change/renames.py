"""Finds where tracked files went when an ignore rule hides their new path from `git add`."""

import os
from collections import Counter
from pathlib import Path

from workers.agent.checkout.worktree import Worktree
from workers.git.changes import ABSENT, Change, index_entry


def moved_entries(files: Worktree, changes: list[Change], since: int) -> list[bytes]:
    """Index entries for the ignored files that have a deleted file's base name and blob.

    `since` is when the agent began.
    """
    scratch = files.with_empty_index()
    lost = _ignored(scratch, _unpaired_deletions(changes))
    if not lost:
        return []
    wanted = {(_base_name(change.path), change.old_id) for change in lost}
    base_names = {name for name, _ in wanted}
    # `git rm --cached` leaves the file itself behind, and it must not come back.
    old_paths = {change.path for change in changes}
    ignored = files.git.fields("ls-files", "-z", "--others", "--ignored", "--exclude-standard")
    candidates = [
        name
        for name in ignored
        if _base_name(name) in base_names
        and name not in old_paths
        and _arrived(files.folder, Path(os.fsdecode(name)), since)
    ]
    scratch.index.unlink(missing_ok=True)
    listing = b"".join(name + b"\0" for name in candidates)
    scratch.git("update-index", "--add", "--info-only", "-z", "--stdin", stdin=listing)
    return [
        entry
        for entry in scratch.git.fields("ls-files", "-z", "--stage")
        if (_base_name(entry.partition(b"\t")[2]), entry.split()[1]) in wanted
    ]


def _unpaired_deletions(changes: list[Change]) -> list[Change]:
    """A deleted .gitignore is always among them, since its rules went with it."""
    deleted = [change for change in changes if change.new_mode == ABSENT]
    missing = Counter((_base_name(change.path), change.old_id) for change in deleted)
    missing -= Counter((_base_name(change.path), change.new_id) for change in changes)
    return [
        change
        for change in deleted
        if missing[_base_name(change.path), change.old_id] or _is_gitignore(change)
    ]


def _ignored(scratch: Worktree, deleted: list[Change]) -> list[Change]:
    """Those that match an ignore rule, or may have matched one in a deleted .gitignore."""
    if not deleted:
        return []
    # Unlike `check-ignore`, this takes any name, even one whose folder is now a link.
    scratch.set_entries([index_entry(gone.old_mode, gone.old_id, gone.path) for gone in deleted])
    ignored = set(
        scratch.git.fields("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
    )
    ruled = tuple(gone.path.removesuffix(b".gitignore") for gone in deleted if _is_gitignore(gone))
    return [gone for gone in deleted if gone.path in ignored or gone.path.startswith(ruled)]


def _base_name(path: bytes) -> bytes:
    return path.rpartition(b"/")[2]


def _is_gitignore(change: Change) -> bool:
    return _base_name(change.path) == b".gitignore"


def _arrived(folder: Path, name: Path, since: int) -> bool:
    """Whether a readable file may have come after `since`. A warm cache can hold a twin of it."""
    if not ((folder / name).is_symlink() or os.access(folder / name, os.R_OK)):
        return False
    # Moving a folder changes that folder's ctime, and not that of the files in it.
    return any((folder / part).lstat().st_ctime_ns >= since for part in (name, *name.parents[:-1]))
