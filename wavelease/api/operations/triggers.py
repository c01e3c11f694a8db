"""The operations on triggers."""

from collections.abc import Mapping

from pydantic import BaseModel

from wavelease.api.operations.declaring import body_of, delete, get, post
from wavelease.api.report import Page
from wavelease.api.triggers import FireRequest, Firing, Trigger, TriggerRequest
from wavelease.plan.loader import Plan


@post("triggers", Trigger, created=True)
def add_trigger(
    name: str,
    plan: Plan,
    *,
    cron: str | None = None,
    tz: str | None = None,
    issue_label: str | None = None,
    ci_failed: str | None = None,
    webhook: bool = False,
    max_runs: int = 20,
    daily_usd: float = 100,
) -> BaseModel:
    """Have the plan start by itself, with the caller's rights. Give exactly one cause."""
    causes = {"cron": cron, "issue_label": issue_label, "ci_failed": ci_failed, "webhook": webhook}
    ceilings = {"max_runs": max_runs, "daily_usd": daily_usd}
    return body_of(TriggerRequest, name=name, plan=plan, tz=tz, **causes, **ceilings)


@get("triggers", Page[Trigger])
def triggers(*, after: str | None = None, limit: int = 100) -> None:
    """By name."""


@get("triggers/{name}", Trigger)
def trigger(name: str) -> None:
    """With its latest firings, and why any was skipped."""


@post("triggers/{name}/fire", Firing, timeout=300)
def fire_trigger(name: str, *, inputs: Mapping[str, str] | None = None) -> BaseModel:
    """Start its plan now. Refused while its last run is open, or it is paused."""
    return body_of(FireRequest, inputs=dict(inputs or {}))


@post("triggers/{name}/pause", Trigger)
def pause_trigger(name: str) -> None:
    """Its open runs go on."""


@post("triggers/{name}/resume", Trigger)
def resume_trigger(name: str) -> None:
    """Its failures and its day's ceilings are counted afresh."""


@delete("triggers/{name}", Trigger)
def remove_trigger(name: str) -> None:
    """Its open runs go on."""
