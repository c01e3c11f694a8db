"""What a worker lends to each of its attempts."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from wavelease.settings import Settings
from workers.agent.harnesses.service import Harnesses
from workers.agent.link import Link
from workers.git.mirrors import Mirrors


@dataclass(frozen=True)
class Host:
    settings: Settings
    tenant: str
    link: Link
    mirrors: Mirrors
    harnesses: Harnesses
    take_out_of_service: Callable[[str, str], None]
    bubblewrap: Path | None
    """Set if commands run in the sandbox."""
    leaving: threading.Event
    """The worker is shutting down, and its grace period is over."""
