"""Runs an attempt's commands under bubblewrap, where they see only what is named here."""

import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from wavelease.errors import Code, WaveleaseError
from wavelease.settings import Settings
from wavelease.text import headline
from workers.agent import edit_hook
from workers.agent.harnesses import acp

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


@dataclass(frozen=True)
class Mounts:
    """What one command needs, beyond what all of its attempt's get."""

    programs: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    logins: Sequence[Path] = ()


def find_bubblewrap(settings: Settings) -> Path:
    """Raises unless it works here. Some systems forbid the namespaces that it needs."""
    if (found := shutil.which("bwrap")) is None:
        problem = "bwrap is not on PATH; install bubblewrap"
    else:
        argv = [found, *_ISOLATION, *_system(settings), "--", "/bin/sh", "-c", "true"]
        tried = subprocess.run(argv, capture_output=True, text=True, errors="replace", env={})
        if tried.returncode == 0:
            return Path(found).absolute()
        problem = headline(tried.stderr, 300)
    raise WaveleaseError(Code.UNAVAILABLE, f"Cannot sandbox agents on this machine: {problem}")


class Sandbox:
    """One attempt's. The worker writes nothing where a command can have put a link."""

    def __init__(
        self,
        bubblewrap: Path,
        settings: Settings,
        files: Path,
        readable: Sequence[Path],
        writable: Sequence[Path],
        logins: Sequence[Path],
    ) -> None:
        home, temporary = files / "home", files / "tmp"
        home.mkdir()
        temporary.mkdir()
        for login in (login for login in logins if login.is_relative_to(Path.home())):
            link = home / login.relative_to(Path.home())
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(login)
        self._listed = settings.sandbox_paths
        self.env = {"HOME": str(home), "TMPDIR": str(temporary)}
        self._argv = [str(bubblewrap), *_ISOLATION, *_system(settings)]
        self._argv += _bound("--ro-bind-try", *settings.sandbox_paths, *_certificates())
        self._argv += _bound("--ro-bind", files, *readable)
        self._argv += _bound("--bind", home, temporary, *writable)

    def wrap(self, argv: Sequence[str], cwd: Path, mounts: Mounts) -> list[str]:
        shown = [path for program in mounts.programs for path in _installed_with(program)]
        shown += _our_helpers() if shown else []
        # A program that is a link stays one, as it finds its own files from where it really is.
        links = [
            word
            for program in mounts.programs
            if not any(map(program.is_relative_to, [*_SYSTEM, *self._listed, *shown]))
            for word in ("--symlink", str(program.resolve()), str(program))
        ]
        return [
            *self._argv,
            *_bound("--ro-bind-try", *shown),
            *links,
            *_bound("--bind", *mounts.writable),
            *_bound("--bind-try", *mounts.logins),
            *("--remount-ro", "/", "--chdir", str(cwd), "--", *argv),
        ]


def _system(settings: Settings) -> list[str]:
    """The system's folders, with whatever is private in them covered."""
    argv = _bound("--ro-bind-try", *_SYSTEM, Path("/etc/resolv.conf").resolve())
    for private in (Path.home().resolve(), settings.home.resolve()):
        if private.is_dir() and any(map(private.is_relative_to, _SYSTEM)):
            argv += ["--tmpfs", str(private)]
    # A socket can be reached through a read-only mount.
    redis = urlsplit(settings.redis_url or "")
    socket = Path(unquote(redis.path)).resolve()
    if redis.scheme == "unix" and any(map(socket.is_relative_to, _SYSTEM)):
        argv += ["--tmpfs", str(socket.parent)]
    return argv


def _installed_with(program: Path) -> Iterator[Path]:
    """A program, the package that it is part of, and Node if it may need that."""
    real = program.resolve()
    packages = [folder for folder in real.parents if folder.name == "node_modules"]
    yield packages[-1] if packages else real
    if packages and (node := shutil.which("node")):
        yield Path(node)
    # Beside a packaged Codex lie the tools that it runs.
    if (real.parent.parent / "codex-package.json").exists():
        yield real.parent.parent


def _our_helpers() -> list[Path]:
    """The edit hook and the ACP client, and the Python that runs them."""
    libraries = (sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    folders = {Path(name) for name in (sys.prefix, sys.base_prefix, *libraries)}
    apart = [folder for folder in sorted(folders) if not Path.home().is_relative_to(folder)]
    return [*apart, Path(edit_hook.__file__), acp.CLIENT]


def _certificates() -> list[Path]:
    names = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
    return [Path(os.environ[name]) for name in names if os.environ.get(name)]


def _bound(how: str, *paths: Path) -> list[str]:
    return [word for path in paths for word in (how, str(path), str(path))]
