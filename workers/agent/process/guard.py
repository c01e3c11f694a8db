"""The worker's end of a slot's guard process."""

import os
import signal
import socket
import subprocess
import sys
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from workers.agent.process import guard_process


class GuardGone(Exception):
    """The guard was killed, or gave up on a worker that was frozen."""


class Ruleset:
    """A Landlock ruleset, which is open for as long as anyone has it."""

    def __init__(self, fd: int) -> None:
        self.fd = fd
        weakref.finalize(self, os.close, fd)


class Guard:
    def __init__(self, patience: float, ruleset: Ruleset | None = None) -> None:
        """After `patience` seconds with no word from us, the guard ends what it runs."""
        self.ruleset, rules = ruleset, [ruleset.fd] if ruleset else []
        self._channel, theirs = socket.socketpair()
        with theirs:
            # In its own session, it survives a kill of the worker's whole process group.
            self._process = subprocess.Popen(
                [sys.executable, "-I", guard_process.__file__, *map(str, [patience, *rules])],
                pass_fds=rules,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                cwd="/",
                env={},
                start_new_session=True,
            )
        self._groups: list[int] = []

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def pid(self) -> int:
        return self._process.pid

    def fileno(self) -> int:
        """Readable when `status` has something to say."""
        return self._channel.fileno()

    def start(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        streams: tuple[int, int, int],
        ruleset: Ruleset | None,
        keep: bool = False,
        budgeted: bool = False,
    ) -> None:
        """With `keep`, what the command leaves running lives on until `end`.

        A `budgeted` command is frozen for as long as the guard hears nothing from us.
        """
        fds = (*streams, ruleset.fd) if ruleset else streams
        self._send("start", fds, argv=argv, cwd=str(cwd), env=env, keep=keep, budgeted=budgeted)

    def status(self) -> int | None:
        """The command's exit status, once it and all that it started have ended."""
        status: int | None = self._receive().get("status")
        return status

    def reassure(self) -> None:
        self._send("nothing")

    def stop(self, signals: Sequence[int], wrapped: bool) -> None:
        """These signals and then SIGKILL, a short grace apart.

        The wrapper of a `wrapped` command gets only the last: its end would cut the grace short.
        """
        self._send("stop", signals=signals, wrapped=wrapped)

    def hold(self, still: bool) -> None:
        """Freeze the command, or let it go on. A `stop` kills a frozen one without waking it."""
        self._send("hold", still=still)

    def end(self) -> None:
        """Returns when nothing that was started is left."""
        if self._groups:
            with suppress(GuardGone):
                self._send("end")
                while "ended" not in self._receive():
                    pass
        self._groups = []

    def close(self) -> None:
        self._channel.close()
        self._process.wait()

    def _send(self, do: str, fds: tuple[int, ...] = (), **order: object) -> None:
        try:
            guard_process.send(self._channel, {"do": do, **order}, fds)
        except ConnectionError:
            raise self._gone() from None

    def _receive(self) -> dict[str, Any]:
        try:
            message, _ = guard_process.receive(self._channel)
        except ConnectionError:
            raise self._gone() from None
        self._groups += [message["pid"]] if "pid" in message else []
        return message

    def _gone(self) -> GuardGone:
        if self._process.wait() != 0:
            for group in self._groups:
                with suppress(OSError):
                    os.killpg(group, signal.SIGKILL)
        self._groups = []
        return GuardGone()
