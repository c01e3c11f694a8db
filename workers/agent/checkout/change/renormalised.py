"""Finds the files that differ from the start commit only because git converted them."""

import hashlib
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from workers.agent.checkout.worktree import Worktree
from workers.git.changes import FILE_MODES, Change, index_entry


def restored_entries(files: Worktree, start: str, changes: list[Change]) -> list[bytes]:
    """Index entries that give each such file its blob back. A change of mode stands."""
    untouched, converted = [], []
    for change in changes:
        if change.old_id != change.new_id and {change.old_mode, change.new_mode} <= {*FILE_MODES}:
            raw = _blob_id(files.path(change.path))
            if raw == change.old_id:
                untouched.append(change)
            elif raw not in (change.new_id, None):
                converted.append(change)
    if converted:
        untouched += _as_checked_out(files, start, converted)
    return [index_entry(change.new_mode, change.old_id, change.path) for change in untouched]


def _as_checked_out(files: Worktree, start: str, changes: list[Change]) -> list[Change]:
    with TemporaryDirectory(dir=files.index.parent) as scratch:
        git, fresh = files.git.using(GIT_INDEX_FILE=Path(scratch, "index")), Path(scratch, "files")
        git("read-tree", start)
        listing = b"".join(change.path + b"\0" for change in changes)
        git("checkout-index", f"--prefix={fresh}/", "-z", "--stdin", stdin=listing)
        return [
            change
            for change in changes
            if _blob_id(files.path(change.path)) == _blob_id(fresh / os.fsdecode(change.path))
        ]


def _blob_id(path: Path) -> bytes | None:
    """Of the raw bytes. Computed here, so that an ordinary edit costs no git call."""
    try:
        with path.open("rb") as file:
            digest = hashlib.sha1(b"blob %d\0" % path.stat().st_size, usedforsecurity=False)
            return hashlib.file_digest(file, lambda: digest).hexdigest().encode()
    except OSError:
        return None
