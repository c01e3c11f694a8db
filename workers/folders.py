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


def plain_files(folder: Path) -> list[Path]:
    """The regular files below a folder that an agent can write to. No link is followed."""
    found = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sorted(file for file in found if not file.is_symlink() and file.is_file())


def read_plain(file: Path, most: int = -1, within: int | None = None) -> bytes:
    """Even if it has just been replaced: a link raises, and a pipe does not block."""
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with os.fdopen(os.open(file, flags, dir_fd=within), "rb") as stream:
        return stream.read(most)


def read_if_plain(file: Path, most: int = 10_000_000, within: int | None = None) -> bytes:
    """Nothing, if an agent has removed the file or put something else in its place."""
    try:
        return read_plain(file, most, within) or b""
    except OSError:
        return b""


def emptied(path: Path) -> Path:
    remove(path)
    path.mkdir(parents=True)
    return path
