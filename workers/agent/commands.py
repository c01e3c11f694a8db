"""Runs one attempt's commands under its slot's guard, and reads what they print."""

import fcntl
import os
import selectors
import struct
import termios
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from wavelease.report import Outcome
from workers.agent.ending import Ending, Stop
from workers.agent.guard import Guard, GuardGone
from workers.agent.output import Log, Masker, Stream
from workers.agent.watch import Watch

_REASSURE_EVERY = 1.0


class Commands:
    def __init__(self, guard: Guard, stop: Stop, log: Log, masker: Masker, watch: Watch) -> None:
        self._guard = guard
        self._stop = stop
        self._log = log
        self._masker = masker
        self._watch = watch
        self._selector = selectors.DefaultSelector()
        self._selector.register(guard, selectors.EVENT_READ)
        # A pipe stays open for the whole attempt: what `setup` left running may still write to it.
        self._pipes: dict[int, Stream] = {}

    def run(
        self,
        command: str,
        cwd: Path,
        env: Mapping[str, str],
        *,
        stdin: Path = Path(os.devnull),
        result: Callable[[str], None] | None = None,
        keep: bool = False,
    ) -> int:
        """The exit status. Raises `Ending` if the attempt was stopped, or ran out of time."""
        self._stop.check()
        self._log.tail = ""
        self._watch.began()
        errors = self._pipe(self._log.write)
        output = self._pipe(self._log.write, result) if result else os.dup(errors)
        try:
            try:
                with stdin.open("rb") as prompt:
                    streams = (prompt.fileno(), output, errors)
                    self._guard.start(["/bin/sh", "-c", "--", command], cwd, env, streams, keep)
            finally:
                os.close(output)
                os.close(errors)
            return self._wait()
        except GuardGone:
            self._stop.check()
            raise Ending(Outcome.FAILED, "the guard process was killed, or gave up") from None
        finally:
            self._drain()
            self._watch.ended()

    def close(self) -> None:
        self._guard.end()
        self._drain()
        for fd in list(self._pipes):
            self._close(fd)
        self._selector.close()

    def _wait(self) -> int:
        reassured, stopping, held = time.monotonic(), False, False
        while (status := self._poll()) is None:
            if (hold := self._watch.look()) != held and not stopping:
                self._guard.hold(held := hold)
            if self._stop.ending and not stopping:
                stopping = True
                self._guard.stop()
            elif time.monotonic() - reassured > _REASSURE_EVERY:
                reassured = time.monotonic()
                self._guard.reassure()
        if stopping:
            self._stop.check()
        return status

    def _poll(self) -> int | None:
        status = None
        for key, _ in self._selector.select(self._watch.interval):
            if key.fileobj is self._guard:
                status = self._guard.status()
            else:
                self._read(key.fd, 65_536)
        return status

    def _drain(self) -> None:
        """Read what is there now, and no more: a background writer may never pause."""
        for fd in list(self._pipes):
            if size := struct.unpack("i", fcntl.ioctl(fd, termios.FIONREAD, bytes(4)))[0]:
                self._read(fd, size)
            self._read(fd, 1)

    def _pipe(self, *sinks: Callable[[str], None]) -> int:
        reader, writer = os.pipe()
        os.set_blocking(reader, False)
        self._pipes[reader] = Stream(self._masker, *sinks)
        self._selector.register(reader, selectors.EVENT_READ)
        return writer

    def _read(self, fd: int, size: int) -> None:
        try:
            data = os.read(fd, size)
        except BlockingIOError:
            return
        if data:
            self._watch.saw_output()
            self._pipes[fd].feed(data)
        else:
            self._close(fd)

    def _close(self, fd: int) -> None:
        self._pipes.pop(fd).feed(b"", final=True)
        self._selector.unregister(fd)
        os.close(fd)
