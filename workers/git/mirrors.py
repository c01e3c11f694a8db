"""A worker's mirrors: one for each repository of each tenant, and none for ever.

Slots borrow a mirror's objects, so it is never pruned. Once it is old, it is removed whole at a
moment when nobody has it, and made again when it is next needed.
"""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import structlog

from wavelease.git.git import Git, GitError
from workers.folders import remove
from workers.git.mirror import Mirror, digest

log = structlog.get_logger()

_SWEEP_EVERY = 600.0


class Mirrors:
    def __init__(self, own_folder: Path, git: Git) -> None:
        self._own_folder = own_folder
        self._folder = own_folder / "mirrors"
        self._git = git
        self._mirrors: dict[str, Mirror] = {}
        self._borrowers = Counter[str]()
        self._lock = threading.Lock()
        self._folder.mkdir(exist_ok=True)

    @contextmanager
    def borrow(self, tenant: str, location: str) -> Iterator[Mirror]:
        key = digest(f"{tenant}\n{location}")
        with self._lock:
            if key not in self._mirrors:
                self._mirrors[key] = Mirror(self._folder / key, location, self._git)
            self._borrowers[key] += 1
        try:
            yield self._mirrors[key]
        finally:
            with self._lock:
                self._borrowers[key] -= 1

    def keep_tidy(self, retention: float, stop: threading.Event) -> None:
        while not stop.wait(min(_SWEEP_EVERY, retention)):
            try:
                if removed := self.sweep(retention, retention):
                    log.info("removed old mirrors", count=removed)
                for mirror in list(self._mirrors.values()):
                    # Saved work is found by its loose refs, so those are not packed.
                    options = ("gc.auto=6700", "gc.autoDetach=false", "gc.packRefs=false")
                    settings = (part for option in options for part in ("-c", option))
                    mirror.git(*settings, "gc", "--quiet", "--auto", "--cruft", "--prune=never")
            except (GitError, OSError) as error:
                log.warning("could not tidy the mirrors", error=str(error))

    def sweep(self, older_than: float, retention: float, dry_run: bool = False) -> int:
        """Removes old mirrors and their checkouts, but none with work that is still to be kept."""
        now, trash, removed = time.time(), self._own_folder / "trash", 0
        for folder in list(self._folder.iterdir()):
            with self._lock:
                work = [*folder.glob("refs/unsent/*"), *folder.glob("refs/declined/*")]
                if self._borrowers[folder.name] or _made(folder / "HEAD") > now - older_than:
                    continue
                if any(_made(ref) > now - retention for ref in work):
                    continue
                removed += 1
                if not dry_run:
                    # Only moved while the lock is held, as a large checkout is slow to remove.
                    self._mirrors.pop(folder.name, None)
                    trash.mkdir(exist_ok=True)
                    for old in (*self._own_folder.glob(f"slots/*/{folder.name}"), folder):
                        old.rename(trash / str(time.time_ns()))
        remove(trash)
        return removed


def _made(file: Path) -> float:
    with suppress(FileNotFoundError):
        return file.stat().st_mtime
    return 0
