"""Meters Claude Code by its own telemetry, where its calls cannot pass the gateway."""

import threading
from collections import Counter

from wavelease.base.money import MICRO
from wavelease.harness import Turn
from workers.agent.harnesses.lines import Event

# Each count: our name for it, telemetry's, and the result's.
_COUNTS = (
    ("input_tokens", "input_tokens", "inputTokens"),
    ("cache_read_tokens", "cache_read_tokens", "cacheReadInputTokens"),
    ("cache_write_tokens", "cache_creation_tokens", "cacheCreationInputTokens"),
    ("output_tokens", "output_tokens", "outputTokens"),
)


class ReportedUsage:
    """Counts each call from telemetry. The stream's own events repeat, and hold placeholders."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._lock = threading.Lock()
        self._seen: set[object] = set()
        self._uncounted = Counter[str]()
        """What the results' totals hold, less what telemetry has told of."""

    def on_record(self, record: Event) -> None:
        if record.get("event.name") != "api_request":
            return
        counts = {ours: int(record.get(theirs) or 0) for ours, theirs, _ in _COUNTS}
        model, usd = str(record.get("model")), float(record.get("cost_usd") or 0)
        with self._lock:
            if (key := (record.get("event.timestamp"), record.get("event.sequence"))) in self._seen:
                return
            self._seen.add(key)
            self._uncounted.subtract({**counts, "micro_usd": round(usd * MICRO)})
        self._turn.used(model, **counts, usd=usd or None)

    def on_result(self, result: Event) -> None:
        with self._lock:
            for totals in (result.get("model_usage_since_last_result") or {}).values():
                self._uncounted.update({ours: totals.get(key, 0) for ours, _, key in _COUNTS})
                self._uncounted["micro_usd"] += round(totals.get("costUSD", 0) * MICRO)

    def settle(self) -> None:
        """Managed settings or a proxy can send telemetry elsewhere, and no spend may be missed."""
        counts = +self._uncounted
        usd = counts.pop("micro_usd", 0) / MICRO
        if counts:
            self._turn.used(self._turn.model or "", **counts, usd=usd or None)
