"""Finds the coordinator: the one that was named, or else the local stack's."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wavelease.api.report import RunSummary
from wavelease.client import interruptions
from wavelease.errors import WaveleaseError
from wavelease.git import identity
from wavelease.git.repository import local_folder
from wavelease.local import given
from wavelease.local.home import Need, Part
from wavelease.local.stack import LocalStack
from wavelease.plan.commits import AUTHOR
from wavelease.plan.loader import Plan
from wavelease.settings import Settings


class Connection:
    def __init__(self, url: str | None, token: str | None) -> None:
        settings = Settings.load()
        self._url = url or settings.url
        self._token = token or settings.token
        self._lock = threading.Lock()
        self._followed: set[str] = set()
        self._names_an_author = "git_author" in settings.model_fields_set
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

    def authored(self, plan: Plan) -> Plan:
        """On the local stack, commits are by whoever submits the plan."""
        if not (self.stack and plan.repo) or plan.commit.author or self._names_an_author:
            return plan
        folder = local_folder(plan.repo)
        author = identity.of_the_user(folder if folder and folder.is_dir() else Path("/"))
        if not (author and re.fullmatch(AUTHOR, author)):
            return plan
        return plan.model_copy(update={"commit": plan.commit.model_copy(update={"author": author})})

    @contextmanager
    def submitting(self) -> Iterator[Callable[[RunSummary], None]]:
        """Gives what to call with the new run, so that it has this process's variables."""
        if self.stack is None:
            yield lambda _: None
        else:
            with given.submitting(self.stack.home):
                yield self._give

    def work_on(self, *runs: RunSummary, slots: int | None = None) -> None:
        """Have the local stack run what these need, while this is open. A fleet has its own."""
        if self.stack is None:
            return
        need = Need(parts={Part.COORDINATOR, Part.POLICY})
        with self._lock:
            if moving := [run for run in runs if not run.settled and run.dispatch == "fleet"]:
                need |= Need(parts={Part.WORKER}, slots=slots)
                if not self._followed:
                    interruptions.pause_abandoned(self.stack, but=[run.run_id for run in moving])
            for run in (run for run in moving if run.run_id not in self._followed):
                self._give(run)
                interruptions.follow(self.stack, run.run_id)
                self._followed.add(run.run_id)
            self.stack.require(need)

    def close(self) -> None:
        if self.stack:
            with self._lock:
                try:
                    with suppress(WaveleaseError):  # Then the next command pauses them.
                        if self._followed:
                            interruptions.leave(self.stack, self._followed)
                finally:
                    self._followed = set()
                    self.stack.release()

    def _give(self, run: RunSummary) -> None:
        assert self.stack is not None
        if run.dispatch == "fleet":
            on_top = self.stack.others().stays
            given.give(self.stack.home, run.run_id, self.stack.holder, run.secrets, on_top)
