"""A command's hold on the local stack, which runs for as long as anyone holds it."""

import os
import secrets
import subprocess
import time

from wavelease.errors import Code, WaveleaseError
from wavelease.local import programs
from wavelease.local.home import Home, Need, Part, State, write_private
from wavelease.local.locks import lock, locked
from wavelease.settings import Settings

_POLL = 0.02
_START_TIMEOUT = 120.0
_STOP_TIMEOUT = 60.0


class LocalStack:
    def __init__(self, settings: Settings) -> None:
        self.home = Home(settings.home)
        self._settings = settings
        self._file = self.home.needs / f"{time.time_ns()}-{secrets.token_hex(4)}.json"
        self._need: Need | None = None
        self._hold: int | None = None
        self._keeper: subprocess.Popen[bytes] | None = None

    @property
    def holder(self) -> str:
        """The name of this command's need."""
        return self._file.stem

    def require(self, need: Need) -> State:
        """Returns once the stack has these parts too, starting it if nobody else has.

        Asking again raises if a part has since failed for good.
        """
        wanted = self._need | need if self._need else need
        if wanted != self._need:
            try:
                self._declare(wanted)
            except OSError as error:
                message = f"Cannot use {self.home.folder}: {error.strerror}. Set WAVELEASE_HOME."
                raise WaveleaseError(Code.INVALID_SETTINGS, message) from None
            self._need = wanted
        return self._await(wanted)

    def others(self) -> Need:
        """What other commands hold the stack for."""
        total = Need()
        for name, need in self.home.live_needs().items():
            total = total if name == self.holder else total | need
        return total

    @property
    def runs_tasks_for_others(self) -> bool:
        others = self.others()
        return others.stays or Part.WORKER in others.parts

    def obey_down(self) -> None:
        """Let `wavelease down` end this process, with SIGTERM."""
        write_private(self.home.stoppable / self.holder, str(os.getpid()))

    def hand_over(self) -> None:
        """Let the program that this process is about to become keep the hold."""
        assert self._hold is not None
        os.set_inheritable(self._hold, True)

    def release(self) -> None:
        """Returns once the parts that only this command needed have stopped."""
        if self._hold is None:
            return
        os.close(self._hold)
        self._hold = self._need = None
        deadline = time.monotonic() + _STOP_TIMEOUT
        while self.home.running and time.monotonic() < deadline:
            state = self.home.read_state()
            if (known := {*state.served, *state.refused}) and self.holder not in known:
                return
            time.sleep(_POLL)
        if self._keeper and not self.home.running:
            self._keeper.wait()

    def _declare(self, need: Need) -> None:
        self.home.create()
        if not self._settings.redis_url and not self.home.running:
            programs.redis_server(self._settings.cache)  # Here, where the user sees any download.
        with locked(self.home.gate):
            if self._hold is None:
                self._hold = lock(self._file.with_suffix(".lock"))
            write_private(self._file, need.model_dump_json())
            if not self.home.running:
                self._start_keeper()

    def _start_keeper(self) -> None:
        """The keeper is born holding its lock, so that it counts as running from this moment."""
        keeper_lock = lock(self.home.keeper_lock)
        try:
            self.home.write_state(State(processes=self.home.read_state().processes))
            with (self.home.logs / "keeper.log").open("wb") as log:
                self._keeper = subprocess.Popen(
                    programs.python("wavelease.local.keeper"),
                    env={**os.environ, "WAVELEASE_HOME": str(self.home.folder)},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[keeper_lock],
                    # Out of reach of this terminal's Ctrl-C, as others may be sharing the stack.
                    start_new_session=True,
                )
        finally:
            os.close(keeper_lock)

    def _await(self, need: Need) -> State:
        name, deadline = self.holder, time.monotonic() + _START_TIMEOUT
        while True:
            state = self.home.read_state()
            if state.served.get(name) == need and self.home.running:
                return state
            reason = state.refused.get(name)
            if reason or not self.home.running or time.monotonic() > deadline:
                message = f"The local stack is not running: {reason or f'see {self.home.logs}'}"
                raise WaveleaseError(Code.UNAVAILABLE, message)
            time.sleep(_POLL)
