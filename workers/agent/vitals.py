"""What is known of a running attempt: written by its own thread, and sent by its heartbeat's."""

from collections.abc import Callable
from dataclasses import dataclass, field

from workers.agent.confinement.denials import Denials
from workers.agent.gateway.traffic import Traffic
from workers.agent.meter import Meter
from workers.agent.output import Log, Masker
from workers.agent.secrecy.secrets import Secrets
from workers.agent.watch import Watch


@dataclass
class Vitals:
    log: Log
    secrets: Secrets
    meter: Meter
    watch: Watch
    traffic: Traffic
    unchanged: Callable[[list[str]], dict[str, bool]]
    raw: Log = field(default_factory=Log)
    """A model agent's own output, from which `log` was worded."""
    denials: Denials = field(default_factory=Denials)
    passes_done: int = 0
    saved: str | None = None
    """The latest draft of its work that has reached its ref."""

    @property
    def mask(self) -> Masker:
        return self.secrets.mask
