"""Runs an attempt's commands under bubblewrap, where they see only what is named here."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from wavelease.settings import Settings
from workers.agent.confinement import places, programs
from workers.agent.confinement.enforcer import Confined, Enforcer, Needs, Workspace

_SYSTEM = [
    Path("/", name)
    for name in ("usr", "bin", "sbin", "lib", "lib32", "lib64", "etc", "opt", "nix/store")
]
# The network is shared, as an agent needs its model and the coordinator. There is no
# --die-with-parent: what `setup` starts must outlive it, and the guard ends them all.
_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL"),
    *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"),
)


class Bubblewrap(Enforcer):
    def __init__(self, settings: Settings, variables: Mapping[str, str]) -> None:
        super().__init__(settings, variables)
        if (found := shutil.which("bwrap", path=variables.get("PATH"))) is None:
            raise OSError("bwrap is not on PATH; install bubblewrap")
        self._program = str(Path(found).absolute())

    @property
    def level(self) -> str:
        return "the sandbox, by bubblewrap"

    def prepare(self, workspace: Workspace) -> dict[str, str]:
        home, real_home = workspace.files / "home", places.home_of(self.variables)
        home.mkdir()
        workspace.temporary.mkdir()
        for login in (login for login in workspace.logins if login.is_relative_to(real_home)):
            link = home / login.relative_to(real_home)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(login)
        return {"HOME": str(home), "TMPDIR": str(workspace.temporary)}

    def confine(self, argv: Sequence[str], workspace: Workspace, needs: Needs) -> Confined:
        listed = self.settings.sandbox_paths
        shown = [path for program in needs.programs for path in programs.installed_with(program)]
        shown += programs.our_helpers() if shown else []
        # A program that is a link stays one, as it finds its own files from where it really is.
        links = [
            word
            for program in needs.programs
            if not any(map(program.is_relative_to, [*self._visible(workspace), *shown]))
            for word in ("--symlink", str(program.resolve()), str(program))
        ]
        own = (workspace.files / "home", workspace.temporary, workspace.folder)
        options = [
            *(*_ISOLATION, *self._system(workspace)),
            *_bound("--ro-bind-try", *listed, *programs.certificates(self.variables), *shown),
            *_bound("--bind-try", *self.settings.writable),
            *_bound("--ro-bind", workspace.files, *workspace.history),
            *_bound("--bind", *own, *workspace.writable, *needs.writable),
            *links,
            *_bound("--bind-try", *needs.logins),
            *("--remount-ro", "/", "--chdir", str(workspace.folder)),
        ]
        return Confined([self._program, *options, "--", *argv], wrapped=True)

    def closed(self, path: Path, workspace: Workspace) -> str | None:
        visible = [*self._visible(workspace), workspace.folder, workspace.files]
        is_visible = any(map(path.is_relative_to, [*visible, Path("/proc"), Path("/dev")]))
        return "outside the sandbox" if path.exists() and not is_visible else None

    def writes(self, path: Path, workspace: Workspace) -> bool:
        folders = [workspace.folder, workspace.files, Path("/dev"), *self.settings.writable]
        return any(map(path.is_relative_to, folders))

    def _visible(self, workspace: Workspace) -> list[Path]:
        return [*_SYSTEM, *self.settings.sandbox_paths, *self.settings.writable, *workspace.history]

    def _system(self, workspace: Workspace) -> list[str]:
        """The system's folders, with whatever is private in them covered."""
        argv = _bound("--ro-bind-try", *_SYSTEM, Path("/etc/resolv.conf").resolve())
        private = [places.home_of(self.variables), self.settings.home, *workspace.originals]
        # A socket can be reached through a read-only mount.
        if (redis := urlsplit(self.settings.redis_url or "")).scheme == "unix":
            private.append(Path(unquote(redis.path)).parent)
        for folder in map(Path.resolve, private):
            if folder.is_dir() and any(map(folder.is_relative_to, _SYSTEM)):
                argv += ["--tmpfs", str(folder)]
        return argv


def _bound(how: str, *paths: Path) -> list[str]:
    return [word for path in paths for word in (how, str(path), str(path))]
