"""Confines commands with Landlock, which any Linux user may put on their own processes.

Landlock only allows. To hide a folder, each of its siblings is allowed, all the way up.
"""

import ctypes
import os
import stat
import struct
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from workers.agent.confinement import places
from workers.agent.confinement.by_reach import ByReach
from workers.agent.confinement.enforcer import Confined, Needs, Workspace
from workers.agent.confinement.reach import Detours
from workers.agent.guard import Ruleset

_CREATE_RULESET, _ADD_RULE, _PATH_BENEATH, _ASK_VERSION = 444, 445, 1, 1
_EXECUTE, _WRITE_FILE, _READ_FILE, _LIST = 1, 2, 4, 8
_REFER, _TRUNCATE, _CONNECT = 1 << 13, 1 << 14, 1 << 16
_READ = _EXECUTE | _READ_FILE | _LIST
_ALL = (1 << 15) - 1
_ON_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _CONNECT
_ABSTRACT_SOCKETS_AND_SIGNALS = 3
# The versions of Landlock that brought each. Without the first, no file can change its folder.
_WITH_REFER, _WITH_TRUNCATE, _WITH_SCOPES, _WITH_CONNECT = 2, 3, 6, 9
# Each use leaves a few rules behind, for folders that are gone.
_MOST_USES = 200

_libc = ctypes.PyDLL(None, use_errno=True)


def version() -> int:
    """Raises `OSError` unless this kernel's Landlock will do."""
    try:
        found = _call(_CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError as error:
        raise OSError(f"Landlock is missing or switched off ({error.strerror})") from None
    if found < _WITH_REFER:
        raise OSError("its Landlock is too old; Linux 5.19 or later is needed")
    return found


class _Rules:
    def __init__(self, handled: int, scoped: int = 0) -> None:
        attributes = struct.pack("QQQ", handled, 0, scoped)
        self.ruleset = Ruleset(_call(_CREATE_RULESET, attributes, len(attributes), 0))
        self._handled = handled
        self._seen: dict[tuple[str, bool], tuple[int, int] | None] = {}

    def is_current(self) -> bool:
        """A rule is about a file and not its name, so one that was replaced needs a new rule."""
        return all(_stamp(*key) == stamp for key, stamp in self._seen.items())

    def allow_around(self, paths: Iterable[Path], rights: int, hidden: Collection[Path]) -> None:
        closed = set(map(str, hidden))
        opened = {str(folder) for path in hidden for folder in path.parents}
        for path in map(str, paths):
            self._seen[path, False] = _stamp(path, False)
            for piece in self._pieces(path, opened, closed):
                self.allow(piece, rights, os.O_NOFOLLOW)

    def allow(self, path: str | Path, rights: int, flags: int = 0) -> None:
        try:
            fd = os.open(path, os.O_PATH | flags)
        except OSError:
            return
        try:
            rights &= (
                self._handled if stat.S_ISDIR(os.fstat(fd).st_mode) else self._handled & _ON_FILES
            )
            with suppress(OSError):  # Some things take no rule, such as a mounted namespace.
                _call(_ADD_RULE, self.ruleset.fd, _PATH_BENEATH, struct.pack("=Qi", rights, fd), 0)
        finally:
            os.close(fd)

    def _pieces(self, path: str, opened: set[str], closed: set[str]) -> Iterator[str]:
        if path not in opened:
            yield path
            return
        self._seen[path, True] = _stamp(path, True)
        try:
            with os.scandir(path) as listing:
                children = [entry.path for entry in listing if not entry.is_symlink()]
        except OSError:  # A folder such as /home may let us through, and not be listed.
            children = [one for one in opened if os.path.dirname(one) == path != one]  # noqa: PTH120
        for child in children:
            if child not in closed:
                yield from self._pieces(child, opened, closed)


@dataclass
class _Built:
    key: object
    rules: _Rules
    detours: Detours
    uses: int = 0


@dataclass(eq=False)
class Landlock(ByReach):
    _version: int = field(default_factory=version)
    _built: dict[tuple[Path, bool], _Built] = field(default_factory=dict)
    """For each slot: the rules of its plain commands, and those of its agent's CLI."""
    _around_guard: _Rules | None = None

    @property
    def level(self) -> str:
        gaps = {_WITH_TRUNCATE: "truncate", _WITH_SCOPES: "signals", _WITH_CONNECT: "sockets"}
        lacking = ", ".join(what for since, what in gaps.items() if self._version < since)
        return f"on, by Landlock {self._version}" + (lacking and f", which does not stop {lacking}")

    def around_guard(self) -> Ruleset | None:
        """Here and not on each command, so that an agent can use and end what `setup` started."""
        if self._version < _WITH_SCOPES:
            return None
        if not (self._around_guard and self._around_guard.is_current()):
            connect = _CONNECT if self._version >= _WITH_CONNECT else 0
            rules = _Rules(_REFER | connect, _ABSTRACT_SOCKETS_AND_SIGNALS)
            rules.allow("/", _REFER)
            sockets = [*places.open_sockets(self.settings), *self.settings.writable]
            rules.allow_around([path.resolve() for path in sockets], connect, ())
            self._around_guard = rules
        return self._around_guard.ruleset

    def prepare(self, workspace: Workspace) -> dict[str, str]:
        return self._current(workspace, Needs()).detours.lay(workspace)

    def confine(self, argv: Sequence[str], workspace: Workspace, needs: Needs) -> Confined:
        rules = self._current(workspace, needs).rules
        for path in (workspace.files, *workspace.history):
            rules.allow(path, _READ)
        for path in (workspace.folder, workspace.temporary, *workspace.writable, *needs.writable):
            rules.allow(path, _ALL)
        return Confined(argv, rules.ruleset)

    def _current(self, workspace: Workspace, needs: Needs) -> _Built:
        """Making the rules takes milliseconds, so a slot keeps them for its next attempt."""
        place, key = (
            (workspace.files, bool(needs.programs)),
            (workspace, replace(needs, writable=())),
        )
        built = self._built.get(place)
        if not (
            built and built.key == key and built.uses < _MOST_USES and built.rules.is_current()
        ):
            reach = self.reach(workspace, needs)
            rules = _Rules(_ALL if self._version >= _WITH_TRUNCATE else _ALL & ~_TRUNCATE)
            rules.allow("/", _LIST)
            rules.allow_around([Path("/"), *reach.readable], _READ, reach.hidden)
            rules.allow_around(reach.shared, _ALL, reach.unshared)
            rules.allow_around(reach.granted, _ALL, ())
            built = self._built[place] = _Built(key, rules, reach.detours(self.variables))
        built.uses += 1
        return built


def _stamp(path: str, with_entries: bool) -> tuple[int, int] | None:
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
