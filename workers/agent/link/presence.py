"""Keeps the coordinator told that this worker is alive, and whether it can take tasks."""

import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import structlog

from wavelease.api.report import HarnessReport
from wavelease.api.wire import PRESENCE_INTERVAL, Predecessor, Presence, Welcome
from wavelease.errors import WaveleaseError
from wavelease.local.home import Home
from wavelease.server import show_life
from wavelease.settings import Settings
from workers.agent.harnesses.service import Harnesses
from workers.agent.link.link import Link
from workers.folders import read_if_plain

log = structlog.get_logger()


class Announcer:
    def __init__(
        self, link: Link, presence: Presence, harnesses: Harnesses, folder: Path, settings: Settings
    ) -> None:
        self.presence = presence
        self.draining = threading.Event()
        self._link = link
        self._harnesses = harnesses
        self.widen: Callable[[list[HarnessReport]], list[HarnessReport]] = list
        """Adds the harnesses that only some runs have."""
        self._folder = folder
        self._refused: str | None = None
        self._settings = settings

    def join_fleet(self) -> str:
        """Waits for the coordinator, which may start after us. Returns our token's tenant."""
        while True:
            try:
                return self._announce().tenant
            except WaveleaseError as error:
                if not error.transient:
                    raise
                log.warning("waiting for the coordinator", error=str(error))
                time.sleep(1)

    def run(self, leaving: threading.Event) -> None:
        while not leaving.wait(PRESENCE_INTERVAL):
            try:
                self._announce()
            except (WaveleaseError, OSError) as error:
                log.warning("could not announce this worker", error=str(error))
        with suppress(WaveleaseError):
            self._link.announce(self.presence.model_copy(update={"slots": 0}))

    def announce_now(self) -> None:
        with suppress(WaveleaseError):
            self._announce()

    def _announce(self) -> Welcome:
        show_life(self._settings)
        self.check()
        self.presence.harnesses = self.widen(self._harnesses.look())
        try:
            welcome = self._link.announce(self.presence)
        except WaveleaseError as error:
            self._refused = None if error.transient else str(error)
            raise
        self._refused = self.presence.replaces = None
        return welcome

    def check(self) -> str | None:
        """Why this worker cannot take another attempt, if it cannot."""
        free, wanted = shutil.disk_usage(self._folder).free // 2**20, self._settings.min_free_mb
        full = f"its disk is full: {free} MB free, {wanted} wanted" if free < wanted else None
        problem = "it is draining" if self.draining.is_set() else self._refused or full
        if problem and self.presence.problem is None:
            log.warning("taking no tasks", reason=problem)
        self.presence.problem = problem
        return problem


def succeed(folder: Path, name: str, settings: Settings) -> Predecessor | None:
    """The worker that had this folder last. Its lock was free, so it is dead."""
    file = folder / "name"
    before = read_if_plain(file).decode(errors="replace")
    with suppress(OSError):  # The disk may be full.
        file.write_text(name)
    if not before:
        return None
    status = Home(settings.home).read_state().ended.get(before.rpartition("-")[2])
    how = "" if status is None else f" with status {status}"
    fate = f"was killed by signal {-status}" if status and status < 0 else f"has ended{how}"
    return Predecessor(name=before, fate=fate)
