"""The operations that write and read the knowledge base."""

from pydantic import BaseModel

from wavelease.api import knowledge as kb
from wavelease.api.operations.declaring import body_of, delete, get, patch, post
from wavelease.api.report import Page


@post("knowledge", kb.Entry, created=True)
def add_entry(title: str, body: str = "", **fields: object) -> BaseModel:
    """`repo` or `product` says where it holds. A page supersedes the one of its title."""
    return body_of(kb.EntryRequest, title=title, body=body, **fields)


@get("knowledge", Page[kb.Entry])
def entries(
    *,
    words: str | None = None,
    kind: str | None = None,
    repo: str | None = None,
    superseded: bool = False,
    after: str | None = None,
    limit: int = 100,
) -> None:
    """With `words`, the best first; otherwise candidates, and then the newest."""


@get("knowledge/{entry_id}", kb.Entry)
def entry(entry_id: int) -> None: ...


@patch("knowledge/{entry_id}", kb.Entry)
def classify_entry(entry_id: int, level: str) -> BaseModel:
    return body_of(kb.LevelRequest, level=level)


@delete("knowledge/{entry_id}", kb.Entry)
def remove_entry(entry_id: int) -> None: ...


@post("knowledge/{entry_id}/validate", kb.Validated)
def validate_insight(entry_id: int) -> None: ...


@post("knowledge/{entry_id}/confirm", kb.Entry)
def confirm_preference(entry_id: int) -> None: ...


@post("knowledge/{entry_id}/supersede", kb.Entry)
def supersede_entry(entry_id: int, by: int) -> BaseModel:
    return body_of(kb.SupersedeRequest, by=by)


@post("knowledge/prune", kb.Pruned)
def prune_knowledge(*, older_than: str = "90d", dry_run: bool = False) -> BaseModel:
    return body_of(kb.PruneRequest, older_than=older_than, dry_run=dry_run)


@post("knowledge/query", kb.Found)
def query_knowledge(query: str, *, max_tokens: int = 2_000, repo: str | None = None) -> BaseModel:
    """The index, and then the best entries, with citations."""
    return body_of(kb.Query, query=query, max_tokens=max_tokens, repo=repo)


@get("knowledge/usage", kb.Usage)
def knowledge_usage(days: int = 30) -> None: ...


@post("knowledge/{entry_id}/links", kb.Link)
def link_entries(entry_id: int, target_id: int, relation: str = "related") -> BaseModel:
    """No agent overwrites a link that a person has made."""
    return body_of(kb.LinkRequest, target_id=target_id, relation=relation)
