"""Keeps a worker's disk from filling: stops the attempt that fills it, and spares the others."""

import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from wavelease.api.report import Outcome
from wavelease.base.text import listed
from workers.agent.ending import Ending, Stop
from workers.folders import remove

WAS_FULL = "the worker's disk was full, through no fault of this attempt's"
_MB = 2**20
_LOOK_EVERY = 0.1
# Adding up what attempts have written is slow, and the disk may be full of something else.
_MEASURE_EVERY = 2.0
_WAIT_FOR_ROOM = 30.0
# Of what a culprit wrote, this part is removed, the largest files first. Its edits are small.
_REMOVED = 0.9
_ASIDE = ".aside-"


@dataclass(eq=False)
class Writer:
    """One running attempt."""

    folder: Path
    stop: Stop
    began: float
    has_filled_it: Ending | None = None
    saw_it_full: bool = False
    patience: float = _WAIT_FOR_ROOM

    def has_its_checkout(self) -> None:
        """The repository's own files are not what it has written, and must not be removed."""
        (marker := self.folder / "checked-out").touch()
        self.began = marker.stat().st_ctime + 1e-6
        marker.unlink()


class Disk:
    def __init__(self, slots: Path, min_free_mb: int) -> None:
        slots.mkdir(exist_ok=True)
        self._slots = slots
        self._low = min_free_mb * _MB
        self._full, self._much = max(self._low // 4, 4 * _MB), max(self._low // 2, 8 * _MB)
        self._lock = threading.Lock()
        self._looking = threading.Lock()
        """Held for the slow part, which no attempt that starts may have to wait for."""
        self._writers: list[Writer] = []
        self._measured = 0.0

    def watch(self, leaving: threading.Event) -> None:
        while not leaving.wait(_LOOK_EVERY):
            with suppress(OSError):
                self._look()

    @contextmanager
    def writing(self, slot: Path, stop: Stop) -> Iterator[Writer]:
        with self._lock:
            self._writers.append(writer := Writer(slot, stop, time.time() - 0.05))
        try:
            yield writer
        finally:
            with self._lock:
                self._writers.remove(writer)

    def make_room(self, writer: Writer) -> str | None:
        """Before its work is read. If it has filled the disk, returns which files have gone."""
        self._look(at_once=True)
        if writer.has_filled_it:
            return _remove_the_bulk(writer)
        while self.is_full and writer.patience > 0:  # A stopped attempt's work is saved too.
            time.sleep(_LOOK_EVERY)
            writer.patience -= _LOOK_EVERY
        return None

    @property
    def is_full(self) -> bool:
        return self._free < self._full

    @property
    def _free(self) -> int:
        return shutil.disk_usage(self._slots).free

    def _look(self, at_once: bool = False) -> None:
        if (free := self._free) >= max(self._low, self._full):
            return
        with self._looking:
            with self._lock:
                writers = list(self._writers)
                self._set_idle_slots_aside()
            for writer in writers if free < self._full else ():
                writer.saw_it_full = True
            for old in self._slots.glob(f"*{_ASIDE}*"):
                with suppress(OSError):
                    remove(old)
            is_due = at_once or time.monotonic() - self._measured > _MEASURE_EVERY
            if self._free < self._full and is_due and writers:
                self._blame(writers)
                self._measured = time.monotonic()

    def _set_idle_slots_aside(self) -> None:
        """Their checkouts are only a cache."""
        for slot in set(self._slots.iterdir()) - {writer.folder for writer in self._writers}:
            with suppress(OSError):
                for kept in () if _ASIDE in slot.name else list(slot.iterdir()):
                    kept.rename(f"{slot}{_ASIDE}{time.time_ns()}")

    def _blame(self, writers: list[Writer]) -> None:
        sizes = {writer: sum(_written(writer).values()) for writer in writers}
        culprit = max(sizes, key=sizes.__getitem__)
        if sizes[culprit] >= self._much and not culprit.has_filled_it:
            words = f"it filled the worker's disk, with {sizes[culprit] // _MB:,} MB"
            culprit.has_filled_it = Ending(Outcome.FAILED, words)
            culprit.stop.request(culprit.has_filled_it)


def _written(writer: Writer) -> dict[Path, int]:
    """The files that have changed since it began, and the room that each takes."""
    found = {}
    for folder, _, names in os.walk(writer.folder):
        for file in (Path(folder, name) for name in names):
            with suppress(OSError):
                if (status := file.lstat()).st_ctime >= writer.began:
                    found[file] = status.st_blocks * 512
    return found


def _remove_the_bulk(writer: Writer) -> str:
    sizes, removed = _written(writer), []
    left = sum(sizes.values()) * _REMOVED
    for file in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if left > 0:
            with suppress(OSError):
                file.unlink()
            left -= sizes[file]
            removed.append(file.name)
    return f"its largest files were removed: {listed(removed)}"
