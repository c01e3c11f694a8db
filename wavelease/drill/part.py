"""One process of the drill's fleet, which can be broken in several ways and started again."""

import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from wavelease.drill import agent
from wavelease.errors import Code, WaveleaseError
from wavelease.local.parts import end_with_parent

_START_TIMEOUT = 180.0
_STOP_TIMEOUT = 90.0


class Part:
    def __init__(
        self,
        log: Path,
        argv: Sequence[str],
        env: Mapping[str, str],
        ready: Callable[[], bool] | None = None,
        **options: Any,
    ) -> None:
        """With no `ready`, it is ready when it has logged that it serves."""
        self.name = log.stem
        self.turn = threading.Lock()
        """Held by the fault that is at work on it."""
        self.complaints: list[str] = []
        self._log = log
        self._ready = ready or self._says_it_serves
        self._spawn: Callable[..., Any] = partial(subprocess.Popen, argv, env=env, **options)
        self._process: subprocess.Popen[bytes] | None = None
        self._logged = 0

    def launch(self) -> None:
        with self._log.open("ab") as log:
            self._logged = log.tell()
            self._process = self._spawn(
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=partial(end_with_parent, signal.SIGKILL),
            )

    def start(self) -> None:
        """Tries again as a supervisor would: it may need a part that another fault has taken."""
        deadline = time.monotonic() + _START_TIMEOUT
        while not (self._running and self._ready()):
            if time.monotonic() > deadline:
                raise WaveleaseError(
                    Code.UNAVAILABLE, f"{self.name} does not start; see {self._log}"
                )
            if not self._running:
                self.launch()
            time.sleep(0.05)

    def revive(self) -> None:
        """No fault may end a part that it was not aimed at."""
        if self._process and not self._running:
            status, last = self._process.returncode, self._log.read_text(errors="replace")[-3_000:]
            self.complaints.append(f"{self.name} ended by itself, with {status}, after: {last}")
            self.start()

    def stop(self, by: int = signal.SIGKILL) -> None:
        if process := self._process:
            process.send_signal(by)
            try:
                process.wait(_STOP_TIMEOUT)
            except subprocess.TimeoutExpired:
                self.complaints.append(f"{self.name} did not end within {_STOP_TIMEOUT:g} s")
                process.kill()
                process.wait()
            self._process = None

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """With all that it has started, as when its machine is paused."""
        tree = [self.process]
        for process in tree:
            with suppress(psutil.Error):
                process.suspend()
                tree += process.children()
        try:
            yield
        finally:
            for process in tree:
                with suppress(psutil.Error):
                    process.resume()

    @property
    def process(self) -> psutil.Process:
        assert self._process is not None
        return psutil.Process(self._process.pid)

    @property
    def runs_an_agent(self) -> bool:
        with suppress(psutil.Error):
            return any(agent.__file__ in one.cmdline() for one in self.process.children(True))
        return False

    @property
    def _running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def _says_it_serves(self) -> bool:
        with self._log.open("rb") as log:
            log.seek(self._logged)
            return b"serving" in log.read()
