"""Each kind of caller, and what it may do."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from coordinator.store.tables import DEFAULT_TENANT
from wavelease.api.report import TokenKind
from wavelease.base.levels import Level
from wavelease.errors import Code, WaveleaseError

ATTEMPT = "attempt"


class Capability(StrEnum):
    SUBMIT = "submit"
    READ_SUMMARIES = "read_summaries"
    READ_CONTENT = "read_content"
    """Results, errors, logs and diffs: what agents wrote."""
    STEER = "steer"
    """Pause, resume, cancel and close."""
    RETRY = "retry"
    WORK = "work"
    """Claim, heartbeat and finish."""
    COLLECT = "collect"
    ASK = "ask"
    """Raise a decision, and withdraw one's own."""
    ANSWER = "answer"
    ADMINISTER = "administer"
    """Manage tokens, limits and notification targets."""
    OWN_ATTEMPT = "own_attempt"
    LEARN = "learn"
    """Log and read telemetry, and add to and read the knowledge base."""


_DIRECT = {Capability.READ_SUMMARIES, Capability.STEER, Capability.ASK, Capability.ANSWER}
_OPERATE = _DIRECT | {
    Capability.SUBMIT,
    Capability.READ_CONTENT,
    Capability.RETRY,
    Capability.LEARN,
}
_CAPABILITIES: dict[str, set[Capability]] = {
    TokenKind.HUMAN: _OPERATE | {Capability.WORK, Capability.COLLECT},
    TokenKind.SERVICE: _OPERATE,
    TokenKind.DIRECTOR: _DIRECT,
    TokenKind.WORKER: {Capability.WORK},
    ATTEMPT: {Capability.OWN_ATTEMPT, Capability.ASK, Capability.LEARN},
}


@dataclass(frozen=True)
class Principal:
    tenant: str
    kind: str
    name: str
    """The token's name, or an attempt's id."""
    admin: bool = False
    clearance: Level = Level.UNCLASSIFIED
    blind: bool = False
    """It has come through a door that shows nothing that agents wrote."""
    to_confirm: str | None = None
    """The hash of its token, if that is only remembered. See `tokens.confirm`."""

    @property
    def actor(self) -> str:
        """How the event log names this caller."""
        return f"{self.kind}:{self.name}"

    def can(self, capability: Capability) -> bool:
        if capability == Capability.ADMINISTER:
            return self.admin
        if capability == Capability.READ_CONTENT and self.blind:
            return False
        return capability in _CAPABILITIES[self.kind]

    def require(self, capability: Capability) -> None:
        if not self.can(capability):
            raise WaveleaseError(
                Code.FORBIDDEN,
                f"This {self.kind} token lacks the capability {capability.value!r}.",
                {"scope": "capability", "required": capability},
            )

    def require_kind(self, kinds: Sequence[str], to: str) -> None:
        if self.kind not in kinds:
            required = " or ".join(kinds)
            message = f"Only a {required} token may {to}; this is a {self.kind} token."
            detail = {"scope": "principal_kind", "required": required}
            raise WaveleaseError(Code.FORBIDDEN, message, detail)

    def administered(self, tenant: str | None) -> str:
        """The default tenant's admins run the installation. Others manage only their own tenant."""
        self.require(Capability.ADMINISTER)
        if tenant not in (None, self.tenant) and self.tenant != DEFAULT_TENANT:
            raise WaveleaseError(Code.NOT_FOUND, f"There is no tenant {tenant!r}.")
        return tenant or self.tenant
