"""Each kind of caller, and what it may do."""

from dataclasses import dataclass
from enum import StrEnum

from wavelease.errors import Code, WaveleaseError
from wavelease.report import TokenKind

ATTEMPT = "attempt"


class Capability(StrEnum):
    SUBMIT = "submit"
    READ_SUMMARIES = "read_summaries"
    READ_CONTENT = "read_content"
    """Results, errors, logs and diffs: what agents wrote."""
    STEER = "steer"
    """Pause, resume and cancel."""
    RETRY = "retry"
    WORK = "work"
    """Claim, heartbeat and finish."""
    COLLECT = "collect"
    MANAGE_TOKENS = "manage_tokens"
    OWN_ATTEMPT = "own_attempt"


_DIRECT = {Capability.READ_SUMMARIES, Capability.STEER}
_OPERATE = _DIRECT | {Capability.SUBMIT, Capability.READ_CONTENT, Capability.RETRY}
_CAPABILITIES: dict[str, set[Capability]] = {
    TokenKind.HUMAN: _OPERATE | {Capability.WORK, Capability.COLLECT},
    TokenKind.SERVICE: _OPERATE,
    TokenKind.DIRECTOR: _DIRECT,
    TokenKind.WORKER: {Capability.WORK},
    ATTEMPT: {Capability.OWN_ATTEMPT},
}


@dataclass(frozen=True)
class Principal:
    tenant: str
    kind: str
    name: str
    """The token's name, or an attempt's id."""
    admin: bool = False

    @property
    def actor(self) -> str:
        """How the event log names this caller."""
        return f"{self.kind}:{self.name}"

    def can(self, capability: Capability) -> bool:
        if capability == Capability.MANAGE_TOKENS:
            return self.admin
        return capability in _CAPABILITIES[self.kind]

    def require(self, capability: Capability) -> None:
        if not self.can(capability):
            raise WaveleaseError(
                Code.FORBIDDEN,
                f"This {self.kind} token lacks the capability {capability.value!r}.",
                {"scope": "capability", "required": capability},
            )
