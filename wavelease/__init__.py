"""Run fleets of background coding agents on shared git repositories.

The names exported here are the whole public Python API.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wavelease.client import AsyncClient, Client
    from wavelease.errors import PlanError, WaitTimeout, WaveleaseError
    from wavelease.plan.model import Plan, Task
    from wavelease.report import Report

__all__ = [
    "AsyncClient",
    "Client",
    "Plan",
    "PlanError",
    "Report",
    "Task",
    "WaitTimeout",
    "WaveleaseError",
]

# Loaded on first use, so that `wavelease --help` does not pay for pydantic and HTTP.
_MODULES = {
    "AsyncClient": "client",
    "Client": "client",
    "Plan": "plan.model",
    "PlanError": "errors",
    "Report": "report",
    "Task": "plan.model",
    "WaitTimeout": "errors",
    "WaveleaseError": "errors",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'wavelease' has no attribute {name!r}")
        return getattr(import_module(f"wavelease.{_MODULES[name]}"), name)
