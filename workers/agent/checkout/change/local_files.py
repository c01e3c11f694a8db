"""Finds the parts of a change that belong to this machine: copied files, and tools' links."""

import os
from collections.abc import Sequence
from pathlib import Path

from wavelease.base import paths
from workers.agent.checkout.leftovers import CACHE_NAMES
from workers.git.changes import SYMLINK, Change

# A link to one of these means the same on any machine.
_SYSTEM = ("/bin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/usr")


def local_changes(folder: Path, changes: list[Change], copied: Sequence[str]) -> list[Change]:
    return [
        change
        for change in changes
        if (copied and paths.covered([paths.from_git(change.path)], copied))
        or (
            change.new_mode == SYMLINK != change.old_mode
            and _is_local_link(folder, os.fsdecode(change.path))
        )
    ]


def _is_local_link(folder: Path, name: str) -> bool:
    link = folder / name
    if not link.is_symlink():
        return False
    written = link.readlink()
    target = Path(os.path.normpath(link.parent / written))
    if target.is_relative_to(folder):
        return written.is_absolute()
    if link.name in CACHE_NAMES:
        return True
    return os.path.lexists(target) and not any(map(target.is_relative_to, _SYSTEM))
