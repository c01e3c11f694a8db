"""The agents that every plan can name, and the role of each."""

from enum import StrEnum


class Role(StrEnum):
    IMPLEMENTER = "implementer"
    PLANNER = "planner"
    CHECKER = "checker"
    META = "meta"


DEFAULT_AGENT = "engineer"

ROLES = {
    "engineer": Role.IMPLEMENTER,
    "scribe": Role.IMPLEMENTER,
    "explore": Role.PLANNER,
    "reviewer": Role.CHECKER,
    "critic": Role.CHECKER,
    "tester": Role.CHECKER,
    "security-review": Role.CHECKER,
    "memory": Role.META,
}


def role_of(agent: str, declared: Role | None) -> Role:
    """A new agent is a checker unless it says otherwise: that role can change nothing."""
    return declared or ROLES.get(agent, Role.CHECKER)
