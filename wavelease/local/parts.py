"""How each part of the local stack is started, and how to tell that it is ready."""

import ctypes
import http.client
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wavelease.local import programs
from wavelease.local.home import Home, write_private
from wavelease.local.locks import locked
from wavelease.settings import Settings

_PR_SET_PDEATHSIG = 1
_STOP_TIMEOUT = 30.0
_RESTART_PAUSE = 1.0
_EARLY = 20.0
_MOST_CRASHES = 2
_MAX_LOG = 20_000_000


@dataclass
class Child:
    """A process that the keeper keeps running."""

    argv: Sequence[str]
    env: Mapping[str, str]
    log: Path
    probe: Callable[[], bool] = lambda: True
    fds: Sequence[int] = ()
    slots: int = 0
    process: subprocess.Popen[bytes] | None = field(default=None, init=False)
    ready: bool = field(default=False, init=False)
    failure: str | None = field(default=None, init=False)
    """Why it ended before it was ever ready, or keeps ending as soon as it starts."""
    ended: tuple[str, int] | None = field(default=None, init=False)
    """The id and the exit status of the process before this one."""
    _crashes: int = field(default=0, init=False)
    _started: float = field(default=0.0, init=False)

    def tend(self) -> None:
        """Start it, or start it again, and see whether it is ready."""
        if self.process and self.process.poll() is None:
            self.ready = self.ready or self.probe()
        elif self.process and (not self.ready or self._crashes >= _MOST_CRASHES):
            lines = self.log.read_text(errors="replace").strip().splitlines() or [""]
            self.failure = f"{lines[-1].removeprefix('error: ')} (from {self.log})"
        elif self.process is None or time.monotonic() - self._started > _RESTART_PAUSE:
            # A negative status is a signal: someone killed it, and it may well start again.
            crashed = self.process and self.process.returncode > 0
            early = time.monotonic() - self._started < _EARLY
            self._crashes = self._crashes + 1 if crashed and early else 0
            self.ended = (str(self.process.pid), self.process.returncode) if self.process else None
            self._start()

    def terminate(self) -> None:
        if self.process:
            self.process.terminate()

    def wait(self) -> None:
        if self.process:
            try:
                self.process.wait(_STOP_TIMEOUT)
            except subprocess.TimeoutExpired:
                self.process.kill()
                self.process.wait()

    def _start(self) -> None:
        if self.log.exists() and self.log.stat().st_size > _MAX_LOG:
            self.log.replace(self.log.with_suffix(".old"))
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.argv,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=self.fds,
                preexec_fn=end_with_parent,
            )
        self._started = time.monotonic()


def end_with_parent(by: int = signal.SIGTERM) -> None:
    """For a child to call. Its parent is the thread that started it."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, by, 0, 0, 0)


def redis_command(cache: Path, unix_socket: Path, *config: Path) -> list[str]:
    """Nothing is written to disk: all that Redis holds is rebuilt from SQL."""
    options = {"port": 0, "unixsocket": unix_socket, "unixsocketperm": 700, "save": ""}
    options |= {"appendonly": "no", "dir": unix_socket.parent}
    arguments = (str(part) for name, value in options.items() for part in (f"--{name}", value))
    return [str(programs.redis_server(cache)), *map(str, config), *arguments]


def flower_command(home: Path, host: str, port: int) -> list[str]:
    arguments = (f"--address={host}", f"--port={port}", f"--db={home / 'flower'}")
    return programs.python("broker.flower", *arguments)


def flower_login(settings: Settings) -> str:
    """`user:password`. Flower can stop agents, so it never runs without one."""
    if settings.flower_auth:
        return settings.flower_auth
    home = Home(settings.home)
    home.create()
    with locked(home.flower_login.with_suffix(".lock")):
        if not home.flower_login.exists():
            write_private(home.flower_login, f"wavelease:{secrets.token_urlsafe(12)}")
    return home.flower_login.read_text()


def accepts(unix_socket: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(os.fspath(unix_socket)) == 0


def answers(port: int, path: str) -> bool:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=0.25)
    try:
        connection.request("GET", path)
        return connection.getresponse().status == http.HTTPStatus.OK
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()
