"""Confines commands with Landlock, which any Linux user may put on their own processes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from workers.agent.confinement import places
from workers.agent.confinement.by_reach import ByReach
from workers.agent.confinement.enforcer import Confined, Needs, Workspace
from workers.agent.confinement.landlock_rules import (
    ALL,
    CONNECT,
    LIST,
    READ,
    REFER,
    TRUNCATE,
    Rules,
    kernels_version,
)
from workers.agent.confinement.reach import Detours
from workers.agent.process.guard import Ruleset

_ABSTRACT_SOCKETS_AND_SIGNALS = 3
# The versions of Landlock that brought each. Without the first, no file can change its folder.
_WITH_REFER, _WITH_TRUNCATE, _WITH_SCOPES, _WITH_CONNECT = 2, 3, 6, 9
# Each use leaves a few rules behind, for folders that are gone.
_MOST_USES = 100
_KEPT = 4


def version() -> int:
    """Raises `OSError` unless this kernel's Landlock will do."""
    try:
        found = kernels_version()
    except OSError as error:
        raise OSError(f"Landlock is missing or switched off ({error.strerror})") from None
    if found < _WITH_REFER:
        raise OSError("its Landlock is too old; Linux 5.19 or later is needed")
    return found


@dataclass
class _Built:
    key: object
    rules: Rules
    detours: Detours
    uses: int = 0


@dataclass(eq=False)
class Landlock(ByReach):
    _version: int = field(default_factory=version)
    _built: dict[Path, list[_Built]] = field(default_factory=dict)
    """For each slot, the last few that it has used. The latest is first."""
    _prepared: dict[Path, Ruleset] = field(default_factory=dict)
    """For each slot, the rules for its attempt's plain commands."""
    _around_guard: Rules | None = None

    @property
    def level(self) -> str:
        gaps = {_WITH_TRUNCATE: "truncate", _WITH_SCOPES: "signals", _WITH_CONNECT: "sockets"}
        lacking = ", ".join(what for since, what in gaps.items() if self._version < since)
        return f"on, by Landlock {self._version}" + (lacking and f", which does not stop {lacking}")

    def around_guard(self) -> Ruleset | None:
        """Here and not on each command, so that an agent can use and end what `setup` started."""
        if self._version < _WITH_SCOPES:
            return None
        if not (self._around_guard and self._around_guard.catch_up()):
            connect = CONNECT if self._version >= _WITH_CONNECT else 0
            rules = Rules(REFER | connect, _ABSTRACT_SOCKETS_AND_SIGNALS)
            rules.allow("/", REFER)
            sockets = [*places.open_sockets(self.settings), *self.settings.writable]
            rules.allow_around([path.resolve() for path in sockets], connect, ())
            self._around_guard = rules
        return self._around_guard.ruleset

    def prepare(self, workspace: Workspace) -> dict[str, str]:
        built = self._current(workspace, Needs())
        variables = built.detours.lay(workspace)
        self._prepared[workspace.files] = _opened(built.rules, workspace, Needs())
        return variables

    def confine(self, argv: Sequence[str], workspace: Workspace, needs: Needs) -> Confined:
        if needs == Needs():
            return Confined(argv, self._prepared[workspace.files])
        return Confined(argv, _opened(self._current(workspace, needs).rules, workspace, needs))

    def _current(self, workspace: Workspace, needs: Needs) -> _Built:
        """Making the rules takes many milliseconds, so a slot keeps them for its next attempts."""
        kept, key = self._built.get(workspace.files, []), (workspace, replace(needs, writable=()))
        built = next((one for one in kept if one.key == key), None)
        if not (built and built.uses < _MOST_USES and built.rules.catch_up()):
            reach = self.reach(workspace, needs)
            rules = Rules(ALL if self._version >= _WITH_TRUNCATE else ALL & ~TRUNCATE)
            rules.watch([*workspace.originals, *places.git_configs(self.variables)])
            rules.allow("/", LIST)
            rules.allow_around([Path("/"), *reach.readable], READ, reach.hidden)
            rules.allow_around(reach.shared, ALL, reach.unshared)
            rules.allow_around(reach.granted, ALL, ())
            built = _Built(key, rules, reach.detours(self.variables))
        built.uses += 1
        self._built[workspace.files] = [built, *(one for one in kept if one.key != key)][:_KEPT]
        return built


def _opened(rules: Rules, workspace: Workspace, needs: Needs) -> Ruleset:
    """With the attempt's own places. An earlier attempt's have been removed."""
    for path in (workspace.files, *workspace.history):
        rules.allow(path, READ)
    for path in (workspace.folder, workspace.temporary, *workspace.writable, *needs.writable):
        rules.allow(path, ALL)
    return rules.ruleset
