"""One of a worker's places to run an attempt: a folder and a guard, both reused."""

import os
from functools import lru_cache
from pathlib import Path

from wavelease.wire import Assignment
from workers.agent.checkout import Checkout
from workers.agent.guard import Guard
from workers.agent.restoring import Restored, restore
from workers.agent.start import start_commit
from workers.git.mirror import Mirror


class Slot:
    def __init__(self, folder: Path, patience: float) -> None:
        self.folder = folder
        self._patience = patience
        self._guard: Guard | None = None

    def guard(self) -> Guard:
        if self._guard is None or not self._guard.alive:
            self.close()
            self._guard = Guard(self._patience)
        return self._guard

    def check_out(
        self, mirror: Mirror, assignment: Assignment, files: Path, setup_error: str | None
    ) -> tuple[Checkout, Restored]:
        """And what has become of the agent's saved work."""
        source = assignment.source
        assert source is not None
        start = start_commit(mirror, assignment)
        saved, patch = assignment.saved_work, files / "saved.patch"
        restored = restore(mirror, saved, start, patch, setup_error) if saved else Restored()
        # A mirror belongs to one tenant, so ignored files never pass between tenants.
        checkout = Checkout(mirror, self.folder / mirror.folder.name, start, restored.tree)
        checkout.reset(source.branch or "wavelease", _tags(mirror, assignment.run_key))
        return checkout, restored

    def close(self) -> None:
        if self._guard:
            self._guard.close()
            self._guard = None


@lru_cache(maxsize=64)
def _tags(mirror: Mirror, run_key: str) -> str:
    """Fetched once per run, for `git describe` and the build tools that take a version from it."""
    mirror.fetch_tags()
    listing = mirror.git.raw("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    return os.fsdecode(listing)
