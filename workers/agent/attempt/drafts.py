"""Saves a running attempt's edits to its ref every so often, so that a crash loses few of them."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from wavelease.api.wire import Assignment
from wavelease.git import refs
from wavelease.git.git import GitError
from workers.agent.attempt import saving
from workers.agent.attempt.state import AttemptState
from workers.agent.checkout.change.reading import Snapshot
from workers.agent.checkout.checkout import Checkout
from workers.git import shared_pushes
from workers.git.mirror import RemoteError


class Drafts:
    def __init__(
        self, checkout: Checkout, task: Assignment, state: AttemptState, every: float
    ) -> None:
        self._checkout = checkout
        self._task = task
        self._state = state
        self._every = every
        self._ref = refs.attempt(task.attempt_id)
        self._saved = Snapshot(checkout.start_tree)
        self._trouble = ""

    @contextmanager
    def saving(self, snapshot: Snapshot | None) -> Iterator[None]:
        """Once there is a snapshot, that is the work: what `verify` writes is no part of it."""
        over = threading.Event()
        thread = threading.Thread(target=self._keep_saving, args=(snapshot, over), daemon=True)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()

    def withdraw(self) -> None:
        """The agent has taken its edits back."""
        if self._state.saved:
            self._state.saved = None
            with suppress(RemoteError):
                self._checkout.mirror.push({self._ref: ""})

    def _keep_saving(self, snapshot: Snapshot | None, over: threading.Event) -> None:
        # All of a worker's attempts wake together, and so share a push.
        while not over.wait(self._every - time.monotonic() % self._every):
            try:
                self._save(snapshot or self._checkout.draft(), over)
            except (GitError, OSError) as error:
                if not over.is_set() and str(error) != self._trouble:
                    self._trouble = str(error)
                    self._state.log.remark(self._state.mask(f"cannot save the work yet: {error}"))

    def _save(self, draft: Snapshot, over: threading.Event) -> None:
        if draft.tree != self._saved.tree or draft.strays or self._saved.strays:
            commit = saving.commit(self._checkout, self._task, draft)
            # A push that we give up cannot overwrite a later one: git checks the ref's old value.
            shared_pushes.push(self._checkout.mirror, self._ref, commit, self._every / 10, over)
            self._saved, self._state.saved = draft, commit
