"""Ends a landing's slow call to its remote, once its run is being cancelled."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from coordinator.engine.attempts import landings
from coordinator.engine.attempts.landings import Landing
from coordinator.engine.core.backend import Backend
from wavelease.errors import WaveleaseError
from workers.git.mirror import abandon

# A cancelled run waits `lost_after` for a landing. Most of that is left for putting up the fence.
_LOOKS_PER_DEADLINE = 5


class Cancel:
    def __init__(self, backend: Backend, wanted: list[Landing]) -> None:
        self._backend = backend
        self._wanted = wanted
        self._interval = backend.settings.lost_after / _LOOKS_PER_DEADLINE
        self._looked = time.monotonic()
        self.has_cut_in = False

    def cuts_in(self) -> bool:
        if self._wanted and time.monotonic() - self._looked > self._interval:
            self._looked = time.monotonic()
            with suppress(WaveleaseError):  # The database's outage is no reason to end a push.
                self.has_cut_in |= landings.is_cancelled(self._backend, self._wanted[0])
        return self.has_cut_in


@contextmanager
def cutting_in(backend: Backend, found: list[Landing]) -> Iterator[Cancel]:
    """They are all of one run. A push of nothing but fences is never cut short."""
    cancel = Cancel(backend, [landing for landing in found if not landing.given_up])
    before = abandon.set(cancel.cuts_in)
    try:
        yield cancel
    finally:
        abandon.reset(before)
