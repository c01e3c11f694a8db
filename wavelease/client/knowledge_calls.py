"""The API's operations on the knowledge base and on files, for both clients."""

from wavelease.api import knowledge as kb
from wavelease.api.report import Page
from wavelease.api.telemetry import (
    Comparison,
    File,
    SessionEnd,
    SessionReport,
    SessionStart,
    Upload,
)
from wavelease.client.requests import body_of, path_of, run_path
from wavelease.client.transport import Call, Raw


def add_entry(title: str, body: str = "", **fields: object) -> Call[kb.Entry]:
    """A page, unless `kind` says otherwise. `repo` or `product` says where it holds."""
    request = body_of(kb.EntryRequest, title=title, body=body, **fields)
    return Call("POST", "knowledge", kb.Entry, request)


def entries(
    *,
    words: str | None = None,
    kind: str | None = None,
    repo: str | None = None,
    superseded: bool = False,
    after: str | None = None,
    limit: int = 100,
) -> Call[Page[kb.Entry]]:
    """With `words`, the best first; otherwise candidates, and then the newest."""
    query = {"words": words, "kind": kind, "repo": repo, "superseded": superseded}
    return Call("GET", "knowledge", Page[kb.Entry], query=query | {"after": after, "limit": limit})


def entry(entry_id: int) -> Call[kb.Entry]:
    return Call("GET", f"knowledge/{entry_id:d}", kb.Entry)


def classify_entry(entry_id: int, level: str) -> Call[kb.Entry]:
    return Call("PATCH", f"knowledge/{entry_id:d}", kb.Entry, body_of(kb.LevelRequest, level=level))


def remove_entry(entry_id: int) -> Call[kb.Entry]:
    return Call("DELETE", f"knowledge/{entry_id:d}", kb.Entry)


def validate_insight(entry_id: int) -> Call[kb.Validated]:
    return Call("POST", f"knowledge/{entry_id:d}/validate", kb.Validated)


def confirm_preference(entry_id: int) -> Call[kb.Entry]:
    return Call("POST", f"knowledge/{entry_id:d}/confirm", kb.Entry)


def supersede_entry(entry_id: int, by: int) -> Call[kb.Entry]:
    body = body_of(kb.SupersedeRequest, by=by)
    return Call("POST", f"knowledge/{entry_id:d}/supersede", kb.Entry, body)


def prune_knowledge(*, older_than: str = "90d", dry_run: bool = False) -> Call[kb.Pruned]:
    body = body_of(kb.PruneRequest, older_than=older_than, dry_run=dry_run)
    return Call("POST", "knowledge/prune", kb.Pruned, body)


def query_knowledge(
    query: str, *, max_tokens: int = 2_000, repo: str | None = None
) -> Call[kb.Found]:
    """The index, and then the best entries, with citations."""
    body = body_of(kb.Query, query=query, max_tokens=max_tokens, repo=repo)
    return Call("POST", "knowledge/query", kb.Found, body)


def knowledge_usage(days: int = 30) -> Call[kb.Usage]:
    return Call("GET", "knowledge/usage", kb.Usage, query={"days": days})


def artifacts(
    run_id: str, alias: str | None = None, *, after: str | None = None, limit: int = 100
) -> Call[Page[File]]:
    query = {"alias": alias, "after": after, "limit": limit}
    return Call("GET", f"{run_path(run_id)}/artifacts", Page[File], query=query)


def download(file_id: int) -> Call[Raw]:
    """Its bytes are the reply's `content`."""
    return Call("GET", f"files/{file_id:d}", Raw)


def start_session(request: SessionStart) -> Call[SessionReport]:
    return Call("POST", "sessions", SessionReport, request)


def end_session(session_id: str, request: SessionEnd) -> Call[SessionReport]:
    return Call("POST", f"{path_of('session', session_id)}/end", SessionReport, request)


def add_file(session_id: str, upload: Upload) -> Call[File]:
    return Call("POST", f"{path_of('session', session_id)}/files", File, upload)


def add_comparison(session_id: str, comparison: Comparison) -> Call[Comparison]:
    return Call("POST", f"{path_of('session', session_id)}/comparisons", Comparison, comparison)
