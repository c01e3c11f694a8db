"""The folders that workers keep on disk."""

import os
import shutil
import stat
from itertools import count
from pathlib import Path

from wavelease.local.locks import try_lock


def own_folder(parent: Path) -> Path:
    """A folder that is this process's alone while it lives, and warm for the next one after."""
    for number in count(1):
        folder = parent / str(number)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if try_lock(folder / "lock") is not None:
            break
    return folder


def remove(path: Path) -> None:
    """Remove a file or a tree, even one that an agent made read-only. Links are not followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(stat.S_IRWXU)
        for folder, names, _ in os.walk(path):
            for child in (Path(folder, name) for name in names):
                if not child.is_symlink():
                    child.chmod(stat.S_IRWXU)
        shutil.rmtree(path)


def emptied(path: Path) -> Path:
    remove(path)
    path.mkdir(parents=True)
    return path
