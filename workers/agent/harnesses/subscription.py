"""Lets a CLI renew a subscription's login, without opening the user's folder to agents.

A CLI renews by way of locks and a new file beside its login. So all of a user's attempts share a
copy in a folder of its own, and whichever side has been renewed is written to the other at once.
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from wavelease.harness import HarnessError
from wavelease.local.locks import locked
from workers.agent.harnesses import lines
from workers.agent.harnesses.lines import Event
from workers.folders import read_if_plain

_FOLDER = "wavelease-login"
_LARGEST = 1_000_000


class Subscription:
    def __init__(self, original: Path, keys: list[str], age: Callable[[Event], Any]) -> None:
        """Only `keys` are shared, of which the first is the login. `age` rises with a renewal."""
        self._original = original
        self._keys = keys
        self._age = age
        # A login that is mounted read-only cannot be renewed, and is read where it is.
        is_fixed = not os.access(original.parent, os.W_OK)
        self.opened = original if is_fixed else original.parent / _FOLDER
        # One folder down, as Claude Code also puts a lock beside the login's folder.
        self.copy = original if is_fixed else self.opened / "login" / original.name
        self._seen: object = None

    def keep_in_step(self) -> bool:
        """Returns whether there is a login."""
        if self.copy == self._original or not (self._original.is_file() or self.copy.is_file()):
            return self._original.is_file()
        try:
            with locked(self._original.with_name(f"{_FOLDER}.lock")), self._folder() as folder:
                return self._exchange(folder)
        except OSError as error:
            raise HarnessError(f"its login cannot be shared: {error}", "unavailable") from None

    def poll(self) -> None:
        if (seen := (_changed_at(self._original), _changed_at(self.copy))) != self._seen:
            self._seen = seen
            self.keep_in_step()

    @contextmanager
    def _folder(self) -> Iterator[int]:
        """An agent may have put a link in its place."""
        self.opened.mkdir(mode=0o700, exist_ok=True)
        if self.copy.parent.is_symlink() or self.copy.parent.is_file():
            self.copy.parent.unlink()
        self.copy.parent.mkdir(exist_ok=True)
        folder = os.open(self.copy.parent, os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            yield folder
        finally:
            os.close(folder)

    def _exchange(self, folder: int) -> bool:
        original, name = self._original.resolve(), self.copy.name
        users = lines.parse(read_if_plain(original, _LARGEST))
        theirs = self._shared(users)
        ours = self._shared(lines.parse(read_if_plain(Path(name), _LARGEST, folder)))
        if not theirs.get(self._keys[0]):
            with suppress(FileNotFoundError):
                os.unlink(name, dir_fd=folder)
            return False
        if self._is_renewal(ours, theirs) and _changed_at(self.copy) >= _changed_at(original):
            _draft(original.parent, users | ours).replace(original)
        elif ours != theirs:
            os.replace(_draft(self._original.parent, theirs), name, dst_dir_fd=folder)
        return True

    def _shared(self, login: Event) -> Event:
        return {key: login[key] for key in self._keys if key in login}

    def _is_renewal(self, new: Event, old: Event) -> bool:
        with suppress(TypeError, LookupError):
            return bool(self._age(new) > self._age(old))
        return False


def _changed_at(file: Path) -> int:
    with suppress(OSError):
        return file.stat().st_mtime_ns
    return 0


def _draft(folder: Path, content: Event) -> Path:
    with NamedTemporaryFile("w", dir=folder, delete=False) as draft:
        json.dump(content, draft)
    return Path(draft.name)
