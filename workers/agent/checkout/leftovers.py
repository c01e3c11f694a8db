"""Decides which untracked files outlive an attempt: caches, and what `setup` made."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from wavelease.base.paths import from_git
from workers.agent.checkout.worktree import Worktree
from workers.folders import read_if_plain, remove
from workers.git.mirror import digest

CACHE_NAMES = frozenset(
    {
        *("node_modules", "bower_components", ".pnpm-store", ".npm", ".turbo", ".nx"),
        *(".parcel-cache", ".eslintcache", ".venv", ".tox", ".nox", ".eggs", ".hypothesis"),
        *(".mypy_cache", ".ruff_cache", ".pytest_cache", ".cache", ".gradle", ".m2", ".ccache"),
        *(".terraform", ".dart_tool", ".stack-work", ".zig-cache", "Pods"),
    }
)
_CACHE_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta", "composer/installed.json")
# Python trusts these by a file's size and time in seconds, which two versions can share.
_WORTHLESS = ("__pycache__", ".pyc", ".pyo", ".DS_Store")


class _Record(BaseModel):
    key: str | None = None
    tree: str | None = None
    """The one from which `setup` made all of it."""
    made: set[str] = set()
    """A digest of the name of each file that `setup` made."""
    entries: set[str] = set()
    """A digest of the state in which it left each untracked file or folder."""


class Leftovers:
    def __init__(self, files: Worktree, record: Path, key: str | None) -> None:
        """They pass only between attempts with one `key`. None takes none, and leaves none."""
        self._files = files
        self._file = record
        self._key = key
        self._record = _Record()
        with suppress(ValidationError):
            self._record = _Record.model_validate_json(read_if_plain(record, most=-1))

    @property
    def has_output(self) -> bool:
        return bool(self._record.entries)

    def clear(self, tree: str, strict: bool, aside: Path | None = None) -> None:
        """What may not stay is removed, or moved `aside`.

        A build does not remove output whose source is gone. So if `strict`, what `setup` made
        stays only if it was made from this very tree.
        """
        shared = self._key is not None and self._record.key == self._key
        is_current, has_older = self._record.tree == tree, False
        for name in (untracked := _untracked(self._files)):
            path = self._files.folder / name
            if shared and is_cache(path):
                continue
            if shared and (is_current or not strict) and self._state(name) in self._record.entries:
                has_older = not is_current
                continue
            if aside and not name.endswith(_WORTHLESS):
                (aside / name).parent.mkdir(parents=True, exist_ok=True)
                path.rename(aside / name)
            remove(path)
        # Removing an untracked .gitignore uncovers the files that it hid from that same pass.
        while untracked and ".gitignore" in self._files.git("clean", "-ffd"):
            pass
        self._write(_Record(key=self._key, tree=None if has_older else tree))

    def note_setup(self) -> None:
        record = _Record(key=self._key, tree=self._record.tree)
        for name in _untracked(self._files):
            if not (name.endswith(_WORTHLESS) or is_cache(self._files.folder / name)):
                record.made |= {_digest(file) for file in self._walk(name)}
                record.entries.add(self._state(name))
        self._write(record)

    def added(self, landing: Worktree) -> list[str]:
        """The files that are not in this index, in no cache, and not from `setup`."""
        return [
            from_git(os.fsencode(file))
            for name in _untracked(landing)
            for file in self._walk(name)
            if _digest(file) not in self._record.made
        ]

    def _state(self, name: str) -> str:
        statuses = ((file, (self._files.folder / file).lstat()) for file in self._walk(name))
        return _digest(repr([name, *((f, one.st_size, one.st_ctime_ns) for f, one in statuses)]))

    def _walk(self, name: str) -> Iterator[str]:
        path = self._files.folder / name
        if name.endswith(_WORTHLESS) or is_cache(path):
            return
        if path.is_symlink() or not os.access(path, os.R_OK | os.X_OK) or not path.is_dir():
            yield name
        elif os.path.lexists(path / ".git"):
            yield f"{name}/"
        else:
            for child in sorted(path.iterdir()):
                yield from self._walk(f"{name}/{child.name}")

    def _write(self, record: _Record) -> None:
        self._record = record
        remove(self._file)
        self._file.write_text(record.model_dump_json())


def put_back(aside: Path, folder: Path) -> None:
    """Whatever has come in a file's place meanwhile stays."""
    for source in list(aside.iterdir()):
        target = folder / source.name
        if not os.path.lexists(target):
            source.rename(target)
        elif all(one.is_dir() and not one.is_symlink() for one in (source, target)):
            put_back(source, target)


def _untracked(files: Worktree) -> list[str]:
    """Ignored or not. A folder with nothing tracked in it is one entry."""
    listing = files.git.fields("ls-files", "-z", "--others", "--directory")
    return [os.fsdecode(name).rstrip("/") for name in listing]


def is_cache(path: Path) -> bool:
    if path.is_symlink():
        return False
    return path.name in CACHE_NAMES or any(os.path.lexists(path / one) for one in _CACHE_MARKERS)


def _digest(text: str) -> str:
    return digest(ascii(text))
