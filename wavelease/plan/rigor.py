"""How many times a run's graph may be extended."""

from enum import StrEnum
from typing import NamedTuple


class Rigor(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


class Caps(NamedTuple):
    soft: int
    """Past this, each extension has to be forced, with a reason."""
    ceiling: int


_CAPS = {Rigor.LOW: Caps(1, 3), Rigor.MEDIUM: Caps(3, 6), Rigor.HIGH: Caps(5, 10)}


def extension_caps(rigor: Rigor, max_extensions: int) -> Caps:
    return Caps(max_extensions, max(2 * max_extensions, 3)) if max_extensions else _CAPS[rigor]
