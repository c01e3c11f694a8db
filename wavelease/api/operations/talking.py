"""The operations by which people steer a run's tasks."""

from collections.abc import Sequence

from pydantic import BaseModel

from wavelease.api import talking
from wavelease.api.operations.declaring import body_of, post
from wavelease.api.report import RunSummary


@post("runs/{run_id}/tell", talking.Told)
def tell(run_id: str, alias: str | None = None, *, text: str, now: bool = False) -> BaseModel:
    """Say something to a task's agent. A task that is done goes on, as a follow-up."""
    return body_of(talking.TellRequest, alias=alias, text=text, now=now)


@post("runs/{run_id}/retry", RunSummary)
def retry(run_id: str, alias: str | None = None, *, message: str | None = None) -> BaseModel:
    """Run again what failed or was cancelled, and what depends on it."""
    return body_of(talking.RetryRequest, alias=alias, message=message)


@post("runs/{run_id}/edit", talking.Edited)
def edit(
    run_id: str,
    alias: str | None = None,
    *,
    description: str | None = None,
    run: str | None = None,
    verify: str | None = None,
    writes: Sequence[str] | None = None,
    timeout: str | None = None,
    model: str | None = None,
    setup: str | None = None,
) -> BaseModel:
    """Correct a task that is not done, or the run's `setup`. Work and conversations are kept."""
    return body_of(
        talking.EditRequest,
        alias=alias,
        description=description,
        run=run,
        verify=verify,
        writes=writes,
        timeout=timeout,
        model=model,
        setup=setup,
    )


@post("runs/{run_id}/takeover", talking.Takeover)
def takeover(run_id: str, alias: str | None = None) -> BaseModel:
    """Stop a task's agent, and keep its lease for you. Repeat it until the reply has a `ref`."""
    return body_of(talking.TakeoverRequest, alias=alias)


@post("runs/{run_id}/handback", talking.HandedBack)
def handback(
    run_id: str,
    alias: str | None = None,
    *,
    commit: str | None = None,
    done: bool = False,
    text: str | None = None,
) -> BaseModel:
    """End a takeover. Push `commit` to its `ref` first."""
    return body_of(talking.HandbackRequest, alias=alias, commit=commit, done=done, text=text)


@post("runs/{run_id}/sync", RunSummary)
def sync(run_id: str) -> None:
    """Have the base merged into the run's branch. `wait` returns when that is done."""
