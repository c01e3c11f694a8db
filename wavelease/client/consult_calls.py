"""The API's operations on consults, staged actions and backlogs, for both clients."""

from wavelease.api.actions import Action, BacklogTask, StageRequest, TaskChange, TaskFields
from wavelease.api.consults import Consult, ConsultRequest, ConsultSpend, LoggedConsult
from wavelease.api.report import Page
from wavelease.client.requests import body_of, path_of
from wavelease.client.transport import Call


def consult(
    initiative_id: str,
    question: str,
    *,
    budget_usd: float = 2,
    harness: str | None = None,
    model: str | None = None,
) -> Call[Consult]:
    """`wait` for its `consult_id`, and then read the answer with `consultation`."""
    how = {"budget_usd": budget_usd, "harness": harness, "model": model}
    body = body_of(ConsultRequest, question=question, **how)
    return Call("POST", _in(initiative_id, "consults"), Consult, body)


def consultation(consult_id: str) -> Call[Consult]:
    return Call("GET", path_of("consult", consult_id), Consult)


def consults(
    initiative_id: str, *, sort: str = "recency", after: str | None = None, limit: int = 100
) -> Call[Page[LoggedConsult]]:
    """By `recency`, `cost` or `asker`."""
    query = {"sort": sort, "after": after, "limit": limit}
    return Call("GET", _in(initiative_id, "consults"), Page[LoggedConsult], query=query)


def consult_spend(initiative_id: str) -> Call[ConsultSpend]:
    return Call("GET", _in(initiative_id, "spend"), ConsultSpend)


def stage_action(consult_id: str, index: int, *, confirmation: str | None = None) -> Call[Action]:
    """Nothing changes until it is executed."""
    body = body_of(StageRequest, consult_id=consult_id, index=index, confirmation=confirmation)
    return Call("POST", "actions", Action, body)


def pending_actions(
    initiative_id: str, *, task: int | None = None, after: str | None = None, limit: int = 100
) -> Call[Page[Action]]:
    query = {"task": task, "after": after, "limit": limit}
    return Call("GET", _in(initiative_id, "actions"), Page[Action], query=query)


def action(action_id: str) -> Call[Action]:
    return Call("GET", path_of("action", action_id), Action)


def execute_action(action_id: str) -> Call[Action]:
    return Call("POST", f"{path_of('action', action_id)}/execute", Action)


def cancel_action(action_id: str) -> Call[Action]:
    return Call("POST", f"{path_of('action', action_id)}/cancel", Action)


def add_to_backlog(initiative_id: str, title: str, **fields: object) -> Call[BacklogTask]:
    body = body_of(TaskFields, title=title, **fields)
    return Call("POST", _in(initiative_id, "backlog"), BacklogTask, body)


def backlog(
    initiative_id: str, *, everything: bool = False, after: str | None = None, limit: int = 100
) -> Call[Page[BacklogTask]]:
    query = {"everything": everything, "after": after, "limit": limit}
    return Call("GET", _in(initiative_id, "backlog"), Page[BacklogTask], query=query)


def backlog_task(initiative_id: str, number: int) -> Call[BacklogTask]:
    return Call("GET", _in(initiative_id, f"backlog/{number:d}"), BacklogTask)


def change_backlog_task(initiative_id: str, number: int, **fields: object) -> Call[BacklogTask]:
    path, body = _in(initiative_id, f"backlog/{number:d}"), body_of(TaskChange, **fields)
    return Call("PATCH", path, BacklogTask, body, is_patch=True)


def _in(initiative_id: str, part: str) -> str:
    return f"{path_of('initiative', initiative_id)}/{part}"
