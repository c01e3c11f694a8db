"""What `rigor` stands for: how often a graph may be extended, and how many passes are made."""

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
_PASSES = {
    Rigor.LOW: {},
    Rigor.MEDIUM: {"reviewer": 2, "critic": 2},
    Rigor.HIGH: {"engineer": 2, "reviewer": 3, "critic": 3, "tester": 2},
}
DEFAULT_RIGOR = Rigor.MEDIUM


def extension_caps(rigor: Rigor | None, max_extensions: int) -> Caps:
    if max_extensions:
        return Caps(max_extensions, max(2 * max_extensions, 3))
    return _CAPS[rigor or DEFAULT_RIGOR]


def default_passes(rigor: Rigor | None, agent: str) -> int:
    return _PASSES[rigor or DEFAULT_RIGOR].get(agent, 1)
