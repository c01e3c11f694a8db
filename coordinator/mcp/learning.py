"""The arguments and the work of the knowledge tools that two doors share."""

from coordinator.access.principal import Principal
from coordinator.backend import Backend
from coordinator.knowledge import entries
from wavelease.fields import Line, Passage
from wavelease.knowledge import (
    Confidence,
    EntryRequest,
    ErrorPatterns,
    FilePatterns,
    InsightType,
    Kind,
)
from wavelease.wire import Request


class Insight(Request):
    insight_type: InsightType
    category: Line
    title: Line
    description: Passage
    evidence: Passage | None = None
    confidence: Confidence = 0.5
    file_patterns: FilePatterns = []
    error_patterns: ErrorPatterns = []


def log(
    backend: Backend,
    principal: Principal,
    insight: Insight,
    session_id: str | None = None,
    repo: str | None = None,
    workspace: str | None = None,
) -> object:
    is_preference = insight.category.casefold() in ("preference", "preferences")
    request = EntryRequest(
        **insight.model_dump(exclude={"description"}),
        kind=Kind.PREFERENCE if is_preference else Kind.INSIGHT,
        body=insight.description,
        repo=repo,
        # As for a run with no repository: one folder must not teach all the others.
        repository=workspace and f"workspace {workspace}",
    )
    entry = entries.add(backend, principal, request, session_id, inferred=True)
    return {"insight_id": entry.entry_id, "standing": entry.standing}
