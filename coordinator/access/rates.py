"""Limits how often one caller may call."""

import math

from coordinator.access.principal import Principal
from wavelease.api.report import TokenKind
from wavelease.errors import Code, WaveleaseError

_BURST = 10.0
_FORGET_ABOVE = 10_000


class Rates:
    """Each caller may run `_BURST` seconds ahead of its rate. A coordinator counts for itself."""

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self._paid_until: dict[tuple[str, str], float] = {}

    def wait_for(self, caller: Principal, now: float) -> float:
        """Zero if the request may pass."""
        if caller.kind == TokenKind.WORKER:
            return 0  # A whole fleet may share one, and a refused heartbeat loses an attempt.
        if len(self._paid_until) > _FORGET_ABOVE:
            self._paid_until = {key: t for key, t in self._paid_until.items() if t > now}
        key = caller.tenant, caller.actor
        ahead = max(self._paid_until.get(key, now) - now, 0)
        if ahead > _BURST:
            return ahead - _BURST
        self._paid_until[key] = now + ahead + 1 / self.rate
        return 0

    def refusal(self, wait: float) -> WaveleaseError:
        words = f"A token may make {self.rate:g} requests a second. Wait for {math.ceil(wait)} s."
        return WaveleaseError(Code.RATE_LIMITED, words)
