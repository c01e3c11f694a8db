"""Finds the coordinator: the one that was named, or else the local stack's."""

import threading

from wavelease.local.home import Need, Part
from wavelease.local.stack import LocalStack
from wavelease.report import RunSummary
from wavelease.settings import Settings


class Connection:
    def __init__(self, url: str | None, token: str | None) -> None:
        settings = Settings.load()
        self._url = url or settings.url
        self._token = token or settings.token
        self._lock = threading.Lock()
        self.stack = None if self._url else LocalStack(settings)

    def open(self) -> tuple[str, str | None]:
        """The URL and the token."""
        if self.stack is None:
            assert self._url is not None
            return self._url, self._token
        with self._lock:
            state = self.stack.require(Need(parts={Part.COORDINATOR}))
        return state.url, self._token or self.stack.home.token.read_text()

    def is_over(self, run: RunSummary) -> bool:
        """Whether to stop waiting. The local stack may end with us, and has to notify first."""
        return run.settled and not (run.notifying and self.stack)

    def work_on(self, *runs: RunSummary, slots: int | None = None) -> None:
        """Have the local stack run what these need, while this is open. A fleet has its own."""
        need = Need(parts={Part.COORDINATOR, Part.POLICY})
        if moving := [run for run in runs if not run.settled and run.dispatch == "fleet"]:
            secrets = {name for run in moving for name in run.secrets}
            need |= Need(parts={Part.WORKER}, slots=slots, secrets=secrets)
        if self.stack:
            with self._lock:
                self.stack.require(need)

    def close(self) -> None:
        if self.stack:
            with self._lock:
                self.stack.release()
