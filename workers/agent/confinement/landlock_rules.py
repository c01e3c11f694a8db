"""Makes a Landlock ruleset, and keeps it in step with the folders that it is about.

Landlock only allows. To hide a folder, each of its siblings is allowed, all the way up.
"""

import ctypes
import os
import stat
import struct
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from workers.agent.process.guard import Ruleset

_CREATE_RULESET, _ADD_RULE, _PATH_BENEATH, _ASK_VERSION = 444, 445, 1, 1
_EXECUTE, _WRITE_FILE, _READ_FILE, LIST = 1, 2, 4, 8
REFER, TRUNCATE, CONNECT = 1 << 13, 1 << 14, 1 << 16
READ = _EXECUTE | _READ_FILE | LIST
ALL = (1 << 15) - 1
_ON_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | TRUNCATE | CONNECT

_libc = ctypes.PyDLL(None, use_errno=True)

_Stamp = tuple[int, int] | None


def kernels_version() -> int:
    return _call(_CREATE_RULESET, None, 0, _ASK_VERSION)


@dataclass
class _Split:
    """A folder that is allowed entry by entry."""

    path: str
    rights: int
    closed: Collection[str]
    above_closed: Collection[str]
    stamp: _Stamp = None
    entries: dict[str, int] = field(default_factory=dict)
    """Each with its inode, but for a closed one that is no link."""


class Rules:
    def __init__(self, handled: int, scoped: int = 0) -> None:
        attributes = struct.pack("QQQ", handled, 0, scoped)
        self.ruleset = Ruleset(_call(_CREATE_RULESET, attributes, len(attributes), 0))
        self._handled = handled
        self._watched: dict[tuple[str, bool], _Stamp] = {}
        self._splits: list[_Split] = []

    def catch_up(self) -> bool:
        """A rule is about a file and not its name. False if more rules cannot put that right."""
        if any(_stamp(*key) != stamp for key, stamp in self._watched.items()):
            return False
        stale = [split for split in self._splits if _stamp(split.path, True) != split.stamp]
        return all(map(self._fill, stale))

    def watch(self, paths: Iterable[Path]) -> None:
        """Once one of these changes, the rules are out of date."""
        self._watched |= {(path, True): _stamp(path, True) for path in map(str, paths)}

    def allow_around(self, paths: Iterable[Path], rights: int, hidden: Collection[Path]) -> None:
        closed, above_closed = set(map(str, hidden)), set[str]()
        for folder in closed:
            while (folder := folder.rpartition("/")[0] or "/") not in above_closed:
                above_closed.add(folder)
        for path in map(str, paths):
            self._watched[path, False] = _stamp(path, False)
            self._allow_around(path, rights, closed, above_closed)

    def allow(self, path: str | Path, rights: int, flags: int = 0) -> None:
        with suppress(OSError):  # It may be absent, or take no rule, as a mounted namespace does.
            fd = os.open(path, os.O_PATH | flags)
            try:
                rights &= self._handled & (-1 if stat.S_ISDIR(os.fstat(fd).st_mode) else _ON_FILES)
                _call(_ADD_RULE, self.ruleset.fd, _PATH_BENEATH, struct.pack("=Qi", rights, fd), 0)
            finally:
                os.close(fd)

    def _allow_around(
        self, path: str, rights: int, closed: Collection[str], above_closed: Collection[str]
    ) -> None:
        if path in above_closed:
            self._splits.append(split := _Split(path, rights, closed, above_closed))
            self._fill(split)
        else:
            self.allow(path, rights, os.O_NOFOLLOW)

    def _fill(self, split: _Split) -> bool:
        """False if an entry has gone, perhaps into a closed folder, or a link has changed."""
        is_first, split.stamp = split.stamp is None, _stamp(split.path, True)
        entries, links = _listing(split)
        new = [path for path, inode in entries.items() if split.entries.get(path) != inode]
        if not is_first and (split.entries.keys() - entries.keys() or links.intersection(new)):
            return False
        split.entries = entries
        for path in (path for path in new if path not in links):
            self._allow_around(path, split.rights, split.closed, split.above_closed)
        return True


def _listing(split: _Split) -> tuple[dict[str, int], set[str]]:
    try:
        with os.scandir(split.path) as listing:
            found = [one for one in listing if one.path not in split.closed or one.is_symlink()]
    except OSError:  # A folder such as /home may let us through, and not be listed.
        below = (one for one in split.above_closed if one.rpartition("/")[0] == split.path)
        return dict.fromkeys(below, 0), set()
    return {one.path: one.inode() for one in found}, {one.path for one in found if one.is_symlink()}


def _stamp(path: str, with_entries: bool) -> _Stamp:
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return found.st_ino, found.st_mtime_ns if with_entries else 0


def _call(number: int, *arguments: int | bytes | None) -> int:
    sized = (ctypes.c_long(one) if isinstance(one, int) else one for one in (number, *arguments))
    result: int = _libc.syscall(*sized)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
