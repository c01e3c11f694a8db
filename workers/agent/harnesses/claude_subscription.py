"""Lets Claude Code renew a subscription's login, without opening the user's folder to agents.

It renews by way of a lock and a new file beside the login. So all of a user's attempts share a copy
in a folder of its own, and whichever side has been renewed is written to the other at once.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from wavelease.harness import HarnessError
from wavelease.local.locks import locked
from workers.agent.harnesses import lines
from workers.agent.harnesses.lines import Event
from workers.folders import read_if_plain

_LOGIN = "claudeAiOauth"
_FOLDER = "wavelease-login"


class Subscription:
    def __init__(self, original: Path) -> None:
        self._original = original
        # A login that is mounted read-only cannot be renewed, and is read where it is.
        is_fixed = not os.access(original.parent, os.W_OK)
        self.copy = original if is_fixed else original.parent / _FOLDER / original.name
        self.opened = original if is_fixed else self.copy.parent
        self._seen: object = None

    def keep_in_step(self) -> bool:
        """Returns whether there is a login. The user's other logins in that file are not copied."""
        if not (self._original.is_file() or self.copy.is_file()):
            return False
        if self.copy == self._original:
            return True
        try:
            with locked(self._original.with_name(f"{_FOLDER}.lock")):
                return self._exchange()
        except OSError as error:
            raise HarnessError(f"claude's login cannot be shared: {error}", "unavailable") from None

    def poll(self) -> None:
        if (seen := (_changed_at(self._original), _changed_at(self.copy))) != self._seen:
            self._seen = seen
            self.keep_in_step()

    def _exchange(self) -> bool:
        users = lines.parse(read_if_plain(self._original.resolve()))
        theirs, ours = users.get(_LOGIN), lines.parse(read_if_plain(self.copy)).get(_LOGIN)
        if not isinstance(theirs, dict):
            self.copy.unlink(missing_ok=True)
            return False
        if _is_renewal(ours, theirs) and _changed_at(self.copy) >= _changed_at(self._original):
            _write(self._original.resolve(), users | {_LOGIN: ours})
        elif ours != theirs:
            self.copy.parent.mkdir(mode=0o700, exist_ok=True)
            _write(self.copy, {_LOGIN: theirs})
        return True


def _is_renewal(new: object, old: Event) -> bool:
    with suppress(TypeError, LookupError):
        return (
            isinstance(new, dict)
            and bool(new["refreshToken"])
            and new["expiresAt"] > old["expiresAt"]
        )
    return False


def _changed_at(file: Path) -> int:
    with suppress(OSError):
        return file.stat().st_mtime_ns
    return 0


def _write(file: Path, content: Event) -> None:
    """Under a name that is new, as an agent may have put links beside the copy."""
    with NamedTemporaryFile("w", dir=file.parent, delete=False) as draft:
        json.dump(content, draft)
    Path(draft.name).replace(file)
