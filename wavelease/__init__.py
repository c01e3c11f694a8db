"""Run fleets of background coding agents on shared git repositories.

The names exported here are the whole public Python API.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wavelease.api.report import Report
    from wavelease.client import AsyncClient, Client
    from wavelease.errors import PlanError, WaitTimeout, WaveleaseError
    from wavelease.harness import (
        Harness,
        HarnessError,
        HarnessSettings,
        Installation,
        Provider,
        Turn,
    )
    from wavelease.plan.loader import Plan
    from wavelease.plan.model import Task

__all__ = [
    "AsyncClient",
    "Client",
    "Harness",
    "HarnessError",
    "HarnessSettings",
    "Installation",
    "Plan",
    "PlanError",
    "Provider",
    "Report",
    "Task",
    "Turn",
    "WaitTimeout",
    "WaveleaseError",
]

# Loaded on first use, so that `wavelease --help` does not pay for pydantic and HTTP.
_MODULES = {
    "AsyncClient": "client",
    "Client": "client",
    "Harness": "harness",
    "HarnessError": "harness",
    "HarnessSettings": "harness",
    "Installation": "harness",
    "Plan": "plan.loader",
    "PlanError": "errors",
    "Provider": "harness",
    "Report": "api.report",
    "Task": "plan.model",
    "Turn": "harness",
    "WaitTimeout": "errors",
    "WaveleaseError": "errors",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'wavelease' has no attribute {name!r}")
        return getattr(import_module(f"wavelease.{_MODULES[name]}"), name)
