"""What a worker lends to each of its attempts."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from wavelease.settings import Settings
from workers.agent.attempt.disk import Disk
from workers.agent.attempt.slot import Slot
from workers.agent.confinement.enforcer import Enforcer
from workers.agent.gateway.server import Gateway
from workers.agent.harnesses.service import Harnesses
from workers.agent.link.link import Link
from workers.agent.secrecy.relay import Relay
from workers.git.mirrors import Mirrors


@dataclass(frozen=True)
class Host:
    settings: Settings
    tenant: str
    link: Link
    mirrors: Mirrors
    harnesses: Harnesses
    announce: Callable[[], None]
    lend: Callable[[Slot], None]
    """Its attempt only waits for a remote, so another may run in its place."""
    disk: Disk
    variables: Mapping[str, str] = field(repr=False)
    enforcer: Enforcer
    relay: Relay
    gateway: Gateway
    leaving: threading.Event
    """The worker is shutting down, and its grace period is over."""
