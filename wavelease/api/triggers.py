"""Triggers, which start a plan by themselves."""

from datetime import datetime
from enum import StrEnum
from typing import Self

from pydantic import Field, model_validator

from wavelease.api.view import View
from wavelease.api.wire import Request
from wavelease.base.money import Dollars
from wavelease.plan.fields import Argument, Identifier, InputName, Name
from wavelease.plan.loader import Plan


class TriggerKind(StrEnum):
    CRON = "cron"
    ISSUE_LABEL = "issue_label"
    CI_FAILED = "ci_failed"
    WEBHOOK = "webhook"


class TriggerRequest(Request):
    name: Identifier
    plan: Plan
    cron: Name | None = None
    tz: Name | None = None
    issue_label: Name | None = None
    ci_failed: Name | None = None
    webhook: bool = False
    max_runs: int = Field(20, ge=1, le=10_000)
    daily_usd: Dollars = 100

    @model_validator(mode="after")
    def _has_one_cause(self) -> Self:
        if sum(bool(getattr(self, kind)) for kind in TriggerKind) != 1:
            raise ValueError("give exactly one of cron, issue_label, ci_failed and webhook")
        if ".." in self.name:
            raise ValueError("a trigger's name begins its branches' names, so it cannot hold '..'")
        if self.tz and not self.cron:
            raise ValueError("tz is for cron")
        return self


class FireRequest(Request):
    inputs: dict[InputName, Argument] = {}


class Firing(View):
    at: datetime
    cause: str
    run_id: str | None
    outcome: str
    """`skipped`, `waiting`, `refused`, `starting`, or its run's status."""
    why: str | None
    """It waits, or was skipped or refused; or what else has gone wrong."""


class Trigger(View):
    name: str
    kind: TriggerKind
    on: str | None
    """Its schedule, label or branch."""
    tz: str | None
    repo: str | None
    created_by: str
    max_runs: int
    daily_usd: float
    paused_because: str | None
    trouble: str | None
    """What went wrong at its latest look."""
    next_at: datetime | None
    url: str | None
    """A webhook's. Only its path, unless WAVELEASE_PUBLIC_URL is set."""
    secret: str | None = None
    """A webhook's, in the reply that creates it and in no other."""
    firings: list[Firing]
    """The latest first: 100 of one trigger, and one of each in a list."""
