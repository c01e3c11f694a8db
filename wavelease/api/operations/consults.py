"""The operations that ask about an initiative, and act on the answer."""

from pydantic import BaseModel

from wavelease.api.actions import (
    Action,
    BacklogComment,
    BacklogTask,
    CommentRequest,
    StageRequest,
    TaskChange,
    TaskFields,
)
from wavelease.api.consults import Consult, ConsultRequest, ConsultSpend, LoggedConsult
from wavelease.api.operations.declaring import Sent, body_of, get, patch, post
from wavelease.api.report import Page


@post("initiatives/{name}/consults", Consult, created=True)
def consult(
    initiative_id: str,
    question: str,
    *,
    budget_usd: float = 2,
    harness: str | None = None,
    model: str | None = None,
) -> BaseModel:
    """It is answered when the run with its `consult_id` has ended."""
    how = {"budget_usd": budget_usd, "harness": harness, "model": model}
    return body_of(ConsultRequest, question=question, **how)


@get("consults/{consult_id}", Consult)
def consultation(consult_id: str) -> None: ...


@get("initiatives/{name}/consults", Page[LoggedConsult])
def consults(
    initiative_id: str, *, sort: str = "recency", after: str | None = None, limit: int = 100
) -> None:
    """By `recency`, `cost` or `asker`."""


@get("initiatives/{name}/spend", ConsultSpend)
def consult_spend(initiative_id: str) -> None: ...


@post("actions", Action, created=True)
def stage_action(consult_id: str, index: int, *, confirmation: str | None = None) -> BaseModel:
    """Nothing changes until it is executed."""
    return body_of(StageRequest, consult_id=consult_id, index=index, confirmation=confirmation)


@get("initiatives/{name}/actions", Page[Action])
def pending_actions(
    initiative_id: str, *, task: int | None = None, after: str | None = None, limit: int = 100
) -> None:
    """Those that are open or executing. Empty for someone who is not a member."""


@get("actions/{action_id}", Action)
def action(action_id: str) -> None: ...


@post("actions/{action_id}/execute", Action)
def execute_action(action_id: str) -> None: ...


@post("actions/{action_id}/cancel", Action)
def cancel_action(action_id: str) -> None: ...


@post("initiatives/{name}/backlog", BacklogTask, created=True, timeout=300)
def add_to_backlog(initiative_id: str, title: str, **fields: object) -> BaseModel:
    return body_of(TaskFields, title=title, **fields)


@get("initiatives/{name}/backlog", Page[BacklogTask])
def backlog(
    initiative_id: str, *, everything: bool = False, after: str | None = None, limit: int = 100
) -> None:
    """The most urgent first. With `everything`, those too that have ended or are in a run."""


@get("initiatives/{name}/backlog/{number}", BacklogTask)
def backlog_task(initiative_id: str, number: int) -> None: ...


@patch("initiatives/{name}/backlog/{number}", BacklogTask, timeout=300)
def change_backlog_task(initiative_id: str, number: int, **fields: object) -> Sent:
    return Sent(body_of(TaskChange, **fields), is_patch=True)


@post("initiatives/{name}/backlog/{number}/comments", BacklogComment, created=True)
def comment_on_backlog_task(initiative_id: str, number: int, text: str) -> BaseModel:
    """It reaches the agent that the task is assigned to."""
    return body_of(CommentRequest, text=text)


@get("initiatives/{name}/comments", Page[BacklogComment])
def backlog_comments(
    initiative_id: str, *, number: int | None = None, after: str | None = None, limit: int = 100
) -> None:
    """The oldest first. With `number`, only that task's."""
