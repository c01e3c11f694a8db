"""Runs one attempt's commands under its slot's guard, and reads what they print."""

import fcntl
import os
import selectors
import signal
import struct
import termios
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wavelease.api.report import Outcome
from workers.agent.attempt.environment import with_loopback_direct
from workers.agent.attempt.state import AttemptState
from workers.agent.confinement.enforcer import Enforcer, Needs, Workspace
from workers.agent.ending import Ending, Stop
from workers.agent.process.guard import Guard, GuardGone
from workers.agent.process.output import Lines, Stream

_REASSURE_EVERY = 1.0


@dataclass(frozen=True)
class Program:
    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    """On top of what every command of the attempt gets."""
    stdin: Path = Path(os.devnull)
    needs: Needs = field(default_factory=Needs)


class Commands:
    def __init__(
        self,
        guard: Guard,
        stop: Stop,
        state: AttemptState,
        workspace: Workspace,
        env: Mapping[str, str],
        enforcer: Enforcer,
    ) -> None:
        self.folder = workspace.folder
        self.env = env
        self._workspace = workspace
        self._enforcer = enforcer
        self._guard = guard
        self._stop = stop
        self._log = state.log
        self._masker = state.mask
        self._watch = state.watch
        self._hear = state.denials.hear
        self._closed = False
        self._selector = selectors.DefaultSelector()
        self._selector.register(guard, selectors.EVENT_READ)
        # A pipe stays open for the whole attempt: what `setup` left running may still write to it.
        self._pipes: dict[int, Stream | Lines] = {}

    def run(
        self,
        command: str,
        env: Mapping[str, str] | None = None,
        *,
        stdin: Path = Path(os.devnull),
        result: Callable[[str], None] | None = None,
        keep: bool = False,
        logged: bool = True,
    ) -> int:
        """The exit status. Raises `Ending` if the attempt was stopped, or ran out of time."""
        readers = [self._log.write, self._hear] if logged else []
        output = Stream(self._masker, *readers, result) if result else None
        program = Program(["/bin/sh", "-c", "--", command], env or {}, stdin)
        return self._run(program, output, keep, [signal.SIGTERM], lambda: False)

    def run_agent(self, program: Program, output: Lines, enough: Callable[[], bool]) -> int:
        """On SIGINT an agent's CLI saves its conversation, and reports what it has spent."""
        return self._run(program, output, False, [signal.SIGINT, signal.SIGTERM], enough)

    def _run(
        self,
        program: Program,
        reader: Stream | Lines | None,
        keep: bool,
        signals: Sequence[int],
        enough: Callable[[], bool],
    ) -> int:
        self._stop.check()
        self._log.tail = ""
        self._watch.began()
        env = with_loopback_direct({**self.env, **program.env})
        command = self._enforcer.confine(program.argv, self._workspace, program.needs)
        errors = self._pipe(Stream(self._masker, self._log.write, self._hear))
        output = self._pipe(reader) if reader else os.dup(errors)
        try:
            try:
                with program.stdin.open("rb") as prompt:
                    streams = prompt.fileno(), output, errors
                    self._guard.start(
                        command.argv,
                        self.folder,
                        env,
                        streams,
                        command.ruleset,
                        keep,
                        self._watch.budgeted,
                    )
            finally:
                os.close(output)
                os.close(errors)
            return self._wait(signals, enough, command.wrapped)
        except GuardGone:
            self._stop.check()
            raise Ending(Outcome.FAILED, "the guard process was killed, or gave up") from None
        finally:
            self._drain()
            self._watch.ended()

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self._guard.end()
        self._drain()
        for fd in list(self._pipes):
            self._close(fd)
        self._selector.close()

    def _wait(self, signals: Sequence[int], enough: Callable[[], bool], wrapped: bool) -> int:
        reassured, stopping, held = time.monotonic(), False, False
        while (status := self._poll()) is None:
            if (hold := self._watch.look()) != held and not stopping:
                self._guard.hold(held := hold)
            if (enough() or self._stop.ending) and not stopping:
                stopping = True
                self._guard.stop(signals, wrapped)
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

    def _pipe(self, stream: Stream | Lines) -> int:
        reader, writer = os.pipe()
        os.set_blocking(reader, False)
        self._pipes[reader] = stream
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
