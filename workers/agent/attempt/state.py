"""What is known of a running attempt: written by its own thread, and sent by its heartbeat's."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf

from wavelease.api.wire import Inbox
from workers.agent.attempt.watchdog import Watchdog
from workers.agent.confinement.denials import Denials
from workers.agent.gateway.traffic import Traffic
from workers.agent.metering.meter import Meter
from workers.agent.process.output import Log, Masker
from workers.agent.secrecy.secrets import Secrets


@dataclass
class AttemptState:
    log: Log
    secrets: Secrets
    meter: Meter
    watch: Watchdog
    traffic: Traffic
    unchanged: Callable[[list[str]], dict[str, bool]]
    inbox: Inbox
    """As of the last heartbeat."""
    raw: Log = field(default_factory=Log)
    """A model agent's own output, from which `log` was worded."""
    denials: Denials = field(default_factory=Denials)
    passes_done: int = 0
    saved: str | None = None
    """The latest draft of its work that has reached its ref."""
    remote_silent_at: float = -inf
    """When its repository was last seen not to answer."""

    @property
    def mask(self) -> Masker:
        return self.secrets.mask
