"""Finds the coordinator: the one that was named, or else the local stack's."""

import threading
from collections.abc import Sequence

from wavelease.local.home import Need, Part
from wavelease.local.stack import LocalStack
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

    def start_workers(self, secrets: Sequence[str] = (), slots: int | None = None) -> None:
        """Have the local stack run tasks while this is open. A fleet has its own workers."""
        if self.stack:
            parts = {Part.COORDINATOR, Part.POLICY, Part.WORKER}
            with self._lock:
                self.stack.require(Need(parts=parts, slots=slots, secrets=set(secrets)))

    def close(self) -> None:
        if self.stack:
            with self._lock:
                self.stack.release()
