"""Confines commands on macOS, with `sandbox-exec`. It has not been run on a Mac."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from workers.agent.confinement.by_reach import ByReach
from workers.agent.confinement.enforcer import Confined, Needs, Workspace

_PROGRAM = "/usr/bin/sandbox-exec"
_READ = "file-read-data"
_ALL = "file-read-data file-write*"
# The last rule that matches decides.
_OPENING = """(version 1)
(allow default)
(deny file-write*)
(deny network-outbound (remote unix-socket))
(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))
(deny process-info* (target others))
(deny appleevent-send)
(deny lsopen)
"""
_KEYCHAIN = '(deny mach-lookup (global-name "com.apple.SecurityServer"))\n'


class Seatbelt(ByReach):
    @property
    def level(self) -> str:
        return "on, by sandbox-exec"

    def prepare(self, workspace: Workspace) -> dict[str, str]:
        return self.reach(workspace, Needs()).detours(self.variables).lay(workspace)

    def confine(self, argv: Sequence[str], workspace: Workspace, needs: Needs) -> Confined:
        # Claude Code keeps its login in the keychain.
        profile, paths = _OPENING + ("" if needs.logins else _KEYCHAIN), list[str]()
        for number, (verb, operations, path) in enumerate(self._rules(workspace, needs)):
            # As a parameter, a path cannot be read as part of the profile.
            paths += ["-D", f"P{number}={path.resolve()}"]
            profile += f'({verb} {operations} (subpath (param "P{number}")))\n'
        for number, path in enumerate(self._with_sockets(workspace)):
            paths += ["-D", f"S{number}={path.resolve()}"]
            socket = f'(remote unix-socket (subpath (param "S{number}")))'
            profile += f"(allow network-outbound {socket})\n"
        return Confined([_PROGRAM, *paths, "-p", profile, *argv])

    def _rules(self, workspace: Workspace, needs: Needs) -> Iterator[tuple[str, str, Path]]:
        reach = self.reach(workspace, needs)
        rules = [("deny", _ALL, path) for path in reach.hidden]
        rules += [("deny", "file-write*", reach.home)]
        rules += [("allow", _READ, path) for path in reach.readable]
        rules += [("allow", _ALL, path) for path in reach.shared]
        yield from sorted(rules, key=lambda rule: len(rule[2].parts))
        yield from (("allow", _READ, path) for path in (workspace.files, *workspace.history))
        own = (workspace.folder, workspace.temporary, *workspace.writable, *needs.writable)
        yield from (("allow", _ALL, path) for path in (*own, *reach.granted))

    def _with_sockets(self, workspace: Workspace) -> list[Path]:
        temporary = Path(self.variables.get("TMPDIR") or workspace.temporary)
        return [workspace.folder, workspace.temporary, temporary, *self.settings.writable]
