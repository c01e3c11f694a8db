"""The operations that submit, read and control runs."""

import string
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from pydantic import BaseModel

from wavelease.api import directing, report, wire
from wavelease.api.operations.declaring import Sent, body_of, get, post
from wavelease.api.report import Page, RunSummary
from wavelease.plan.loader import Plan
from wavelease.plan.model import Task

_IN_HEADERS = string.punctuation + " "


@post("runs", report.Submitted, created=True, timeout=300)
def submit(plan: Plan, *, idempotency_key: str | None = None) -> Sent:
    """Start a run. The same key with the same plan returns the run that it started before."""
    # Quoted, as a header can hold only ASCII.
    key = quote((idempotency_key or "").strip(), _IN_HEADERS).encode()
    return Sent(plan, headers={"idempotency-key": key} if idempotency_key else {})


@get("runs/{run_id}", report.Report)
def status(run_id: str) -> None:
    """Everything about a run."""


@get("runs/{run_id}/summary", RunSummary)
def summary(run_id: str) -> None:
    """A run without its tasks."""


@get("runs", Page[RunSummary])
def runs(
    *,
    status: Sequence[str] = (),
    initiative: str | None = None,
    repo: str | None = None,
    prefix: str | None = None,
    since: str | None = None,
    after: str | None = None,
    limit: int = 100,
) -> None:
    """Newest first. `prefix` is how their ids begin, and `since` is a duration."""


@get("runs/{run_id}/tasks", Page[report.TaskReport])
def tasks(
    run_id: str, *, status: Sequence[str] = (), after: str | None = None, limit: int = 100
) -> None: ...


@get("runs/{run_id}/events", Page[report.Event])
def events(run_id: str, *, after: str | None = None, limit: int = 100) -> None:
    """Oldest first. To follow a run, pass the last `event_id` seen as `after`."""


@get("runs/{run_id}/log", report.Log)
def log(
    run_id: str, alias: str, *, attempt: int | None = None, offset: int = 0, raw: bool = False
) -> None:
    """A piece of what an attempt printed; by default the latest attempt.

    With `raw`, of a model agent's own event stream.
    """


@get("runs/{run_id}/patches", Page[report.Patch])
def patches(
    run_id: str, alias: str | None = None, *, after: str | None = None, limit: int = 20
) -> None:
    """What a run's tasks landed, in order."""


@post("runs/{run_id}/pause", RunSummary)
def pause(run_id: str, *, interrupted: bool = False) -> None:
    """Start nothing new. Attempts that are running end, and land.

    A run that is paused as `interrupted` also goes on when someone waits for it.
    """


@post("runs/{run_id}/resume", RunSummary)
def resume(run_id: str) -> None: ...


@post("runs/{run_id}/cancel", RunSummary)
def cancel(run_id: str) -> None:
    """Stop a run, saving its agents' work. `wait` returns when that is done."""


@post("runs/{run_id}/close", report.Closed)
def close_run(run_id: str, status: str = "completed") -> BaseModel:
    """End a run as it stands. As completed, this is refused while an attempt is live."""
    return body_of(wire.CloseRequest, status=status)


@post("runs/{run_id}/recover", report.Recovered)
def recover(run_id: str) -> None:
    """Take a hosted run up again: the tasks that were running can be claimed anew."""


@post("runs/{run_id}/finalize", RunSummary)
def finalize(run_id: str) -> None:
    """End a hosted run: cancel what is unfinished, and keep the results."""


@post("runs/{run_id}/extend", report.Extended)
def extend(
    run_id: str,
    tasks: Sequence[Task | Mapping[str, object]],
    *,
    after: Sequence[str] = (),
    force: bool = False,
    reason: str | None = None,
) -> BaseModel:
    """Add tasks. The first starts when all the aliases in `after` have ended, even by failing."""
    return body_of(wire.ExtendRequest, tasks=tasks, after=after, force=force, reason=reason)


@get("runs/{run_id}/rollup", directing.Rollup)
def rollup(run_id: str) -> None: ...


@post("runs/{run_id}/defer", RunSummary)
def defer(run_id: str, reason: str) -> BaseModel:
    """Put off what an ended run left undone, so that its initiative can be completed."""
    return body_of(wire.DeferRequest, reason=reason)
