"""The arguments and the work of the knowledge tools that two doors share."""

import re
from typing import Annotated

from pydantic import BeforeValidator

from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.knowledge import entries
from wavelease.api.knowledge import (
    Confidence,
    EntryRequest,
    ErrorPatterns,
    FilePatterns,
    InsightType,
    Kind,
)
from wavelease.api.logged_values import Line, Passage
from wavelease.api.wire import Request

_CHOICE = re.compile(r"([^{}]*)\{([^{},]*,[^{}]*)\}([^{}]*)")


def _one_each(given: object) -> object:
    """As one pattern, `*.{js,ts}` or `a.py, b.py` would never match."""
    found = list[object]()
    for one in given if isinstance(given, list) else [given]:
        if not isinstance(one, str) or len(one) > 400:
            found.append(one)
        elif choice := _CHOICE.fullmatch(one):
            found += [choice[1] + part.strip() + choice[3] for part in choice[2].split(",")]
        else:
            found += [one] if "{" in one else one.split(",")
    return found


class Insight(Request):
    insight_type: InsightType
    category: Line
    title: Line
    description: Passage
    evidence: Passage | None = None
    confidence: Confidence = 0.5
    file_patterns: Annotated[FilePatterns, BeforeValidator(_one_each)] = []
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
    # As for a run with no repository: one folder, or one session, must not teach all the others.
    workspace = workspace or (None if is_preference else session_id)
    request = EntryRequest(
        **insight.model_dump(exclude={"description"}),
        kind=Kind.PREFERENCE if is_preference else Kind.INSIGHT,
        body=insight.description,
        repo=repo,
        repository=workspace and f"workspace {workspace}",
    )
    entry = entries.add(backend, principal, request, session_id, inferred=True)
    return {"insight_id": entry.entry_id, "standing": entry.standing}
