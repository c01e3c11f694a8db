"""The guard: starts a slot's commands, and makes sure that nothing they start outlives them.

It is a subreaper, so a process that leaves its session or loses its parent is still its
descendant. It watches a socket to the worker; when that closes or falls silent, it kills them all.
It is kept this small, with few imports, because each slot has one.
"""

import ctypes
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

_PR_SET_DUMPABLE, _PR_CAPBSET_DROP, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 4, 24, 36, 38
# With these, root gets round Landlock: DAC_READ_SEARCH, SYS_MODULE, SYS_RAWIO, SYS_PTRACE,
# SYS_ADMIN, SYS_BOOT, PERFMON and BPF.
_WAYS_ROUND = (2, 16, 17, 19, 21, 22, 38, 39)
_LANDLOCK_RESTRICT_SELF = 446
_HEADER = 8
_GRACE = 2.0
# A worker speaks each second. While it does not, nobody watches what its agent spends.
_UNWATCHED = 3.0

_libc = ctypes.CDLL(None)


def send(channel: socket.socket, message: dict[str, Any], fds: tuple[int, ...] = ()) -> None:
    body = json.dumps(message).encode()
    socket.send_fds(channel, [len(body).to_bytes(_HEADER)], fds)
    channel.sendall(body)


def receive(channel: socket.socket) -> tuple[dict[str, Any], list[int]]:
    header, fds, _, _ = socket.recv_fds(channel, _HEADER, 4)
    size, body = int.from_bytes(header), b""
    while len(body) < size and (piece := channel.recv(size - len(body))):
        body += piece
    if not header or len(body) < size:
        raise ConnectionResetError("the other end has gone")
    return json.loads(body), fds


def restrict(ruleset: int) -> None:
    """Puts this thread, and all that it starts, under a Landlock ruleset for good."""
    for capability in _WAYS_ROUND if os.geteuid() == 0 else ():
        _libc.prctl(_PR_CAPBSET_DROP, capability, 0, 0, 0)
    _libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    if _libc.syscall(_LANDLOCK_RESTRICT_SELF, ruleset, 0):
        raise OSError("Landlock refused the rules")


def _under(ruleset: int, start: Callable[[], subprocess.Popen[bytes]]) -> subprocess.Popen[bytes]:
    """Rules hold for one thread, so a thread takes them on. A fork would cost milliseconds."""
    outcome: list[subprocess.Popen[bytes] | OSError] = []

    def confined() -> None:
        try:
            restrict(ruleset)
            outcome.append(start())
        except (OSError, ValueError) as error:
            outcome.append(OSError(error))

    # Until that thread is gone, the command could open our memory by way of it.
    _libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    (thread := threading.Thread(target=confined)).start()
    thread.join()
    while Path(f"/proc/self/task/{thread.native_id}").exists():
        time.sleep(0)
    _libc.prctl(_PR_SET_DUMPABLE, 1, 0, 0, 0)
    if isinstance(outcome[0], OSError):
        raise outcome[0]
    return outcome[0]


class Reaper:
    def __init__(self, channel: socket.socket, patience: float) -> None:
        self._channel = channel
        self._patience = patience
        self._command: subprocess.Popen[bytes] | None = None
        self._keep = self._held = self._budgeted = False
        self._spared: set[int] = set()
        self._groups: list[int] = []
        self._signals: list[int] = []
        self._signal_at: float | None = None
        self._wrapper: int | None = None

    def serve(self) -> None:
        wakeup, waker = os.pipe()
        os.set_blocking(waker, False)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        # Handlers, because commands would inherit an ignored signal.
        for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        heard, unwatched = time.monotonic(), False
        try:
            while not self._groups or time.monotonic() - heard < self._patience:
                timeout = 0.2 if self._groups else None
                ready = select.select([self._channel.fileno(), wakeup], [], [], timeout)[0]
                if wakeup in ready:
                    os.read(wakeup, 4096)
                if self._channel.fileno() in ready:
                    if unwatched and not self._held:
                        self._freeze(False)
                    self._obey(*receive(self._channel))
                    heard, unwatched = time.monotonic(), False
                elif self._budgeted and time.monotonic() - heard > _UNWATCHED and not unwatched:
                    self._freeze(unwatched := True)
                self._watch()
        except ConnectionError:
            pass
        finally:
            self._end_all()

    def _obey(self, order: dict[str, Any], fds: list[int]) -> None:
        if order["do"] == "start":
            self._start(order, fds)
        elif order["do"] == "stop" and self._command and self._signal_at is None:
            self._signals, self._signal_at = [] if self._held else order["signals"], 0
            self._wrapper = self._command.pid if order["wrapped"] else None
        elif order["do"] == "hold":
            self._held = order["still"]
            self._freeze(self._held)
        elif order["do"] == "end":
            self._end_all()
            send(self._channel, {"ended": True})

    def _freeze(self, still: bool) -> None:
        if self._command:
            number = signal.SIGSTOP if still else signal.SIGCONT
            # At once, before the slower search for any that left the group.
            with suppress(OSError):
                os.killpg(self._command.pid, number)
            self._signal(number)

    def _start(self, order: dict[str, Any], fds: list[int]) -> None:
        def start() -> subprocess.Popen[bytes]:
            return subprocess.Popen(
                order["argv"],
                cwd=order["cwd"],
                env=order["env"],
                stdin=fds[0],
                stdout=fds[1],
                stderr=fds[2],
                start_new_session=True,
            )

        try:
            self._command = _under(fds[3], start) if fds[3:] else start()
        except OSError as error:
            os.write(fds[2], f"cannot start {order['argv'][0]}: {error}\n".encode())
            send(self._channel, {"status": 127})
        else:
            self._keep, self._budgeted, self._held = order["keep"], order["budgeted"], False
            self._groups.append(self._command.pid)
            send(self._channel, {"pid": self._command.pid})
        for fd in fds:
            os.close(fd)

    def _watch(self) -> None:
        if self._signal_at is not None and time.monotonic() > self._signal_at:
            if self._signals:
                self._signal_at = time.monotonic() + _GRACE
                self._signal(self._signals.pop(0), but=self._wrapper)
            else:
                self._signal(signal.SIGKILL)
        self._reap()
        if self._command is None or (status := self._command.returncode) is None:
            return
        self._command = self._signal_at = None
        if self._keep:
            self._spared = set(self._descendants())
        else:
            self._kill()
        send(self._channel, {"status": status})

    def _end_all(self) -> None:
        self._spared = set()
        if sys.platform != "linux":  # With no subreaper, orphans are found only by their group.
            for group in self._groups:
                with suppress(OSError):
                    os.killpg(group, signal.SIGKILL)
        self._kill()
        self._command, self._signal_at, self._groups = None, None, []

    def _kill(self) -> None:
        """Again and again, as a process may fork while we look."""
        # With nothing spared, having a child left is surer than a search that races with exits.
        deadline = time.monotonic() + _GRACE
        while self._signal(signal.SIGKILL) or (
            not self._spared and self._reap() and time.monotonic() < deadline
        ):
            time.sleep(0.002)

    def _signal(self, number: int, but: int | None = None) -> bool:
        reached = False
        for pid in (pid for pid in self._descendants() if pid != but):
            with suppress(OSError):
                os.kill(pid, number)
                reached = True
        return reached

    def _descendants(self) -> list[int]:
        """All of them but those that `setup` left running, and their own."""
        if not self._reap():
            return []
        found = [os.getpid()]
        for pid in found:
            found += [child for child in _children(pid) if child not in self._spared]
        return found[1:]

    def _reap(self) -> bool:
        """Collect children that have ended. Returns whether any are left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if self._command and pid == self._command.pid:
                self._command.returncode = os.waitstatus_to_exitcode(status)


def _children(pid: int) -> list[int]:
    if Path(f"/proc/self/task/{os.getpid()}/children").exists():
        found: list[int] = []
        with suppress(OSError):
            for thread in Path(f"/proc/{pid}/task").iterdir():
                with suppress(OSError):
                    found += map(int, (thread / "children").read_text().split())
        return found
    import psutil  # Much slower, as it reads every process there is.

    with suppress(psutil.Error):
        return [child.pid for child in psutil.Process(pid).children()]
    return []


if __name__ == "__main__":
    if sys.platform == "linux":
        _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for inherited in map(int, sys.argv[2:]):
        restrict(inherited)
        os.close(inherited)
    Reaper(socket.socket(fileno=0), patience=float(sys.argv[1])).serve()
