"""Gets people's messages into one turn of an agent: by its prompt, its hook, or by ending it."""

import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from wavelease.api.wire import MAX_MESSAGES, Said
from workers.agent.attempt.state import AttemptState
from workers.agent.model import memory
from workers.agent.process import message_hook
from workers.folders import read_if_plain

_ID = re.compile(r"\bmsg_[0-9a-f]{12}\b")


class Interrupted(Exception):
    """The turn was ended, so that the next can begin with a message."""


def unheard(state: AttemptState, heard: Sequence[str]) -> list[Said]:
    return [one for one in state.inbox.messages if one.message_id not in heard]


class Mail:
    def __init__(self, state: AttemptState, attempt_id: str, heard: list[str], home: Path) -> None:
        """`heard` are the messages that the conversation holds already."""
        self.in_prompt = unheard(state, heard)
        self._state = state
        self._before = heard
        self._has_a_hook = False
        self._record = home / "messages"
        self._record.write_text("".join(f"{id_}\n" for id_ in (*heard, *_ids(self.in_prompt))))
        self._command = [message_hook.__file__, attempt_id, str(self._record)]

    def hook(self) -> list[str]:
        self._has_a_hook = True
        return [sys.executable, "-I", "-S", *self._command]

    def cannot_wait(self) -> bool:
        """Asked many times a second."""
        new = unheard(self._state, [*self._before, *_ids(self.in_prompt)])
        pressing = {one.message_id for one in new if one.urgent or not self._has_a_hook}
        return bool(pressing and pressing.difference(self._recorded()))

    def heard(self) -> list[str]:
        """All that the conversation holds, after a turn that has run to its end."""
        return list(dict.fromkeys([*self._before, *self._recorded()]))

    def heard_so_far(self, kept_in: Path, has_answered: bool) -> list[str]:
        """A turn that was cut short may not have kept what it had just been handed."""
        handed, files = self.heard()[len(self._before) :], list[str]()
        with suppress(ValueError, OSError):
            files = list(memory.read(kept_in).values()) if handed else []
        certain = _ids(self.in_prompt) if has_answered else []
        kept = (id_ for id_ in handed if id_ in certain or any(id_ in text for text in files))
        return [*self._before, *kept]

    def _recorded(self) -> list[str]:
        by_hook = _ID.findall(read_if_plain(self._record).decode(errors="replace"))
        return [*_ids(self.in_prompt), *by_hook[:MAX_MESSAGES]]


def _ids(messages: Sequence[Said]) -> list[str]:
    return [one.message_id for one in messages]
