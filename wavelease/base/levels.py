"""How secret something is, and how much a principal is cleared for."""

from enum import StrEnum
from typing import Self


class Level(StrEnum):
    UNCLASSIFIED = "UNCLASSIFIED"
    RESTRICTED = "RESTRICTED"
    CONFIDENTIAL = "CONFIDENTIAL"
    SECRET = "SECRET"

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return cls.__members__.get(str(value).upper())

    @property
    def rank(self) -> int:
        return list(Level).index(self)

    @property
    def and_below(self) -> list["Level"]:
        return list(Level)[: self.rank + 1]


def highest(*levels: Level) -> Level:
    return max(levels, key=lambda level: level.rank)
