"""Notices what an attempt's commands were refused, and says which setting would open it."""

import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from workers.agent.confinement.enforcer import Enforcer, Workspace
from workers.agent.confinement.places import home_of

_REFUSALS = (
    *("permission denied", "operation not permitted", "read-only file system", "eacces"),
    "npm error path ",
)
_ABSENCES = ("no such file", "not found", "nonexistent")
_NO_LOGIN = ("permission denied (publickey", "could not read username", "host key verification")
_NO_ROOT = '"no new privileges" flag'
_SIGNS = (*_REFUSALS, *_ABSENCES, *_NO_LOGIN, _NO_ROOT)
# A path in quotes, or a bare one. A line's first word is the program that complains.
_PATH = re.compile(
    r"""['"`\u2018]((?:~|\.\.)?/[^'"`\u2019\n]+)"""
    r"""|(?:(?<=[ =(])|(?<=unix://))((?:~|\.\.)?/[^\s'"`\u2019:,;()]+)"""
)
_FRAME = re.compile(r"(?m)^.*(  at |File \").*$")
_BEFORE, _AFTER, _KEPT, _TOLD = 400, 300, 12, 3


class Denials:
    def __init__(self) -> None:
        self._refusals: deque[tuple[str, str]] = deque(maxlen=_KEPT)
        self._absences: deque[tuple[str, str]] = deque(maxlen=_KEPT)
        self._tail = ""

    def hear(self, output: str) -> None:
        """Keeps the last few complaints, each as its line and the lines before that."""
        text = self._tail + output
        lower = text.lower()
        self._tail = text[-_BEFORE:]
        for sign in _SIGNS:
            kept, end = self._absences if sign in _ABSENCES else self._refusals, len(lower)
            for _ in range(_TOLD):
                if (end := lower.rfind(sign, 0, end)) == -1:
                    break
                before, _newline, start = text[max(end - _BEFORE, 0) : end].rpartition("\n")
                line = start + text[end : end + _AFTER].partition("\n")[0]
                if line not in (one for one, _ in kept):
                    kept.append((line, before))

    def explained(self, enforcer: Enforcer, workspace: Workspace) -> str:
        """Nothing, unless confinement can have been the cause."""
        if not enforcer.confines:
            return ""
        found = dict.fromkeys(self._explanations(enforcer, workspace))
        return "".join(f"\nConfinement: {words}." for words in list(found)[:_TOLD])

    def _explanations(self, enforcer: Enforcer, workspace: Workspace) -> Iterator[str]:
        for line, before in reversed(self._refusals):
            if any(sign in line.lower() for sign in _NO_LOGIN):
                yield (
                    "your ssh and git logins are closed to agents. Give the plan a token in "
                    "`secrets`, or add the login's file or folder to WAVELEASE_SANDBOX_PATHS"
                )
            elif _NO_ROOT in line:
                yield "agents cannot use sudo, unless WAVELEASE_CONFINE is off"
            else:
                paths = _paths(line, enforcer, workspace)
                paths = paths or _paths(_FRAME.sub("", before), enforcer, workspace)[-1:]
                yield from filter(None, (_why(path, enforcer, workspace) for path in paths))
        for line, _ in reversed(self._absences) if enforcer.settings.sandbox else ():
            for path in _paths(line, enforcer, workspace):
                if what := enforcer.closed(path, workspace):
                    yield _hidden(path, what)


def _paths(text: str, enforcer: Enforcer, workspace: Workspace) -> list[Path]:
    names = ((quoted or bare).rstrip(".") for quoted, bare in _PATH.findall(text))
    home = home_of(enforcer.variables)
    spelled = (home / name[2:] if name[0] == "~" else workspace.folder / name for name in names)
    return [Path(os.path.realpath(path)) for path in spelled]


def _why(path: Path, enforcer: Enforcer, workspace: Workspace) -> str | None:
    try:
        existing = next(place for place in (path, *path.parents) if place.exists())
    except OSError:
        return None  # The worker may not look there either.
    if path.is_socket() and os.access(path, os.W_OK):
        return f"the socket {path} is closed to agents. To open it, add it to WAVELEASE_WRITABLE"
    if what := enforcer.closed(path, workspace):
        return _hidden(path, what)
    if not os.access(existing, os.W_OK) or enforcer.writes(path, workspace):
        return None
    listed = (one.resolve() for one in enforcer.settings.writable)
    if absent := next((one for one in listed if one in (path, *path.parents)), None):
        return f"{absent} is in WAVELEASE_WRITABLE, but must exist before the attempt starts"
    if existing == Path("/tmp").resolve():
        return (
            f"agents may not make {path}, as a closed folder such as the repository lies in /tmp. "
            "Move that folder, or use $TMPDIR"
        )
    in_home = path.parent == home_of(enforcer.variables).resolve()
    remedy = "make it, and add it" if in_home else "add its folder"
    return f"agents may not write {path}. To let them, {remedy} to WAVELEASE_WRITABLE"


def _hidden(path: Path, what: str) -> str:
    return (
        f"{path} is closed to agents ({what}). WAVELEASE_SANDBOX_PATHS opens it for reading, and "
        "WAVELEASE_WRITABLE for writing too"
    )
