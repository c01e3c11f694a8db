"""Which harnesses a worker has, and which of them are in service."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points

import structlog

from wavelease.api.report import HarnessReport
from wavelease.base.text import headline, listed
from wavelease.errors import Code, WaveleaseError
from wavelease.harness import Harness, HarnessError, HarnessSettings, Installation
from wavelease.settings import Settings
from workers.agent.harnesses import finding
from workers.agent.harnesses.acp.harness import Acp
from workers.agent.harnesses.claude.harness import Claude
from workers.agent.harnesses.codex.harness import Codex

log = structlog.get_logger()

Maker = Callable[[HarnessSettings], Harness]

_BUILT_IN: dict[str, Maker] = {"claude": Claude, "codex": Codex, "acp": Acp}


@dataclass
class Entry:
    name: str
    settings: HarnessSettings
    harness: Harness
    installation: Installation | None = None
    """The last that was found. An attempt that has been claimed for it still needs it."""
    problem: str | None = None
    out_until: float = 0


class Harnesses:
    def __init__(self, settings: Settings, variables: Mapping[str, str]) -> None:
        self._settings = settings
        self._variables = variables
        plugged = {point.name: point for point in entry_points(group="wavelease.harnesses")}
        named = dict.fromkeys(("claude", "codex", *plugged), HarnessSettings()) | settings.harnesses
        self.entries: dict[str, Entry] = {}
        for name, own in named.items():
            if own is None:
                continue
            kind = own.kind or name
            if kind not in (kinds := [*_BUILT_IN, *plugged]):
                message = f"WAVELEASE_HARNESSES: give {name!r} a `kind`, of {listed(kinds)}."
                raise WaveleaseError(Code.INVALID_SETTINGS, message)
            try:
                make: Maker = _BUILT_IN.get(kind) or plugged[kind].load()
                self.entries[name] = Entry(name, own, make(own))
            except Exception as error:  # noqa: BLE001  # Any installed package can add one.
                message = f"The harness {name!r} could not be loaded: {error!r}. Mend it, or "
                message += "switch it off with null in WAVELEASE_HARNESSES."
                raise WaveleaseError(Code.INVALID_SETTINGS, message) from None
        if settings.harness and settings.harness not in self.entries:
            message = f"WAVELEASE_HARNESS: there is no harness {settings.harness!r}."
            raise WaveleaseError(Code.INVALID_SETTINGS, message)

    def look(self) -> list[HarnessReport]:
        """Look for each afresh, so that one that is installed or signed in later is noticed."""
        finding.environ.set(self._variables)
        for entry in self.entries.values():
            if time.monotonic() >= entry.out_until:
                try:
                    entry.installation, entry.problem = entry.harness.find(), None
                except HarnessError as error:
                    entry.problem = str(error)
                except Exception as error:  # noqa: BLE001  # The worker must go on announcing itself.
                    entry.problem = f"{entry.name} is out of order: {headline(repr(error), 200)}"
        return self.reports()

    def reports(self) -> list[HarnessReport]:
        fit = (entry.name for entry in self.entries.values() if entry.problem is None)
        default = self._settings.harness or next(fit, None)
        return [
            HarnessReport(
                name=name,
                default=name == default,
                problem=entry.problem,
                payer=found.payer if found else None,
                subscription=bool(found and found.subscription),
            )
            for name, entry in self.entries.items()
            for found in [entry.installation]
        ]

    def take_out(self, name: str, why: str) -> None:
        """For a while only: a login can be renewed, and a balance topped up."""
        entry = self.entries[name]
        entry.out_until = time.monotonic() + self._settings.harness_retry_after
        entry.problem = f"{name} is out of service: {headline(why, 200)}"
        log.warning("a harness is out of service", harness=name, reason=why)
