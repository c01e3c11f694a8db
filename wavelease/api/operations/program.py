"""The operations by which an agent coordinates a product, and SQL."""

from collections.abc import Sequence

from pydantic import BaseModel

from wavelease.api import program
from wavelease.api.operations.declaring import body_of, get, post


@get("products/{name}/summary", program.ProductSummary)
def product_summary(product: str, *, max_characters: int = 12_000) -> None:
    """What a coordinator that takes it up again needs to know."""


@post("products/{name}/own", program.Ownership)
def own_product(
    product: str, *, session: str = "default", lasts: str = "15m", take_over: bool = False
) -> BaseModel:
    """Become its one coordinator, or stay so for longer."""
    return body_of(program.ProductOwnRequest, session=session, lasts=lasts, take_over=take_over)


@post("products/{name}/release", program.Ownership)
def release_product(product: str) -> None: ...


@post("products/{name}/news", program.News, timeout=660)
def product_news(
    product: str, *, session: str = "default", timeout_seconds: float = 300
) -> BaseModel:
    """Wait, as its owner, for the next thing that is worth telling a person."""
    return body_of(program.NewsRequest, session=session, timeout_seconds=timeout_seconds)


@post("products/{name}/draft", program.Draft, timeout=300)
def draft_initiative(
    product: str, initiative_id: str, goal: str, *, repos: Sequence[str] = (), budget_usd: float = 5
) -> BaseModel:
    """Start a planner for each repository. Repeat the call to get their charter and plans."""
    asked = {"initiative_id": initiative_id, "goal": goal, "repos": repos, "budget_usd": budget_usd}
    return body_of(program.DraftRequest, **asked)


@get("initiatives/{name}/export", program.Snapshot, timeout=600)
def export_initiative(initiative_id: str) -> None:
    """All of it that the caller may see."""


@post("sql", program.Rows)
def query_state(
    sql: str, parameters: Sequence[str | int | float | None] = (), *, since: str | None = None
) -> BaseModel:
    """One SELECT, over the views runs, tasks, attempts, decisions, events and spend."""
    return body_of(program.SqlRequest, sql=sql, parameters=parameters, since=since)
