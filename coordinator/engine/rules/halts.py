"""Stops an attempt for a person, in a run that goes on. The task is not charged for it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from coordinator.store.values import Halt

if TYPE_CHECKING:
    from coordinator.store.tables import Attempt

_WORDS = {
    Halt.NEW_VERIFY: "changed its `verify`",
    Halt.MESSAGE: "sent it a message",
    Halt.EDIT: "edited it",
    Halt.NEW_PATHS: "edited it and its paths",
    Halt.TAKEOVER: "took it over",
}


def request(attempt: Attempt, why: Halt, actor: str) -> None:
    ranks = list(Halt)
    if attempt.halt is None or ranks.index(why) > ranks.index(attempt.halt):
        attempt.halt, attempt.halted_by = why, actor


def in_words(attempt: Attempt) -> str | None:
    return f"{attempt.halted_by} {_WORDS[attempt.halt]}" if attempt.halt else None
