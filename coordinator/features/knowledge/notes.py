"""Picks the few insights that an attempt is told of."""

import time
from collections.abc import Iterable, Sequence

from sqlalchemy import Row, bindparam, or_, select
from sqlalchemy.orm import Session

from coordinator.features.knowledge import wording
from coordinator.features.knowledge.access import products_of
from coordinator.features.telemetry.subjects import place_of
from coordinator.store.tables import Entry, Run, Task
from wavelease.api.context import Note
from wavelease.api.knowledge import Kind, Standing
from wavelease.base import globs, paths
from wavelease.base.levels import Level
from wavelease.base.text import cut
from wavelease.plan.roster import Role

BUDGET = 1_500
"""In tokens, for all of an attempt's notes."""
_MOST_BY_ERROR, _MOST_BY_PATH = 3, 5
_MOST_CONSIDERED = 1_000
_ERROR_READ = 4_000
# This runs under a scope's lock. Past this many seconds, the less trusted insights go unseen.
_PATIENCE = 0.2
_ACTIVE = (
    select(Entry.id, Entry.product, Entry.file_patterns, Entry.error_patterns)
    .where(
        Entry.tenant == bindparam("tenant"),
        Entry.standing == Standing.ACTIVE,
        Entry.kind == Kind.INSIGHT,
        Entry.level == Level.UNCLASSIFIED,
        or_(Entry.repository == bindparam("place"), Entry.repository.is_(None)),
    )
    .order_by(Entry.possibly_stale, Entry.confidence.desc(), Entry.id.desc())
    .limit(_MOST_CONSIDERED)
)


def for_task(session: Session, task: Task, error: str | None) -> list[Note]:
    """Those that match how its last attempt failed, and then those about what it may write."""
    is_dynamic = task.role == Role.IMPLEMENTER and task.spec.writes == []
    writes = [paths.ROOT] if is_dynamic else task.writes
    if not (task.run.repository or task.harness) or not (writes or error):
        return []
    insights, failure = active(session, task.run), cut(error or "", _ERROR_READ)
    errors = ((one.id, pattern) for one in insights for pattern in one.error_patterns if failure)
    files = ((one.id, p, path) for one in insights for p in one.file_patterns for path in writes)
    by_error = _first(_MOST_BY_ERROR, ((id_, _is_in(p, failure)) for id_, p in errors))
    by_path = _first(_MOST_BY_PATH, ((id_, globs.meets(p, path)) for id_, p, path in files))
    chosen = [session.get_one(Entry, id_) for id_ in dict.fromkeys(by_error + by_path)]
    return [_note(entry, BUDGET // len(chosen)) for entry in chosen]


def active(session: Session, run: Run) -> Sequence[Row[int, str | None, list[str], list[str]]]:
    """The insights that hold where this run works, the most trusted first."""
    place = place_of(run)
    found = session.execute(_ACTIVE, {"tenant": run.tenant, "place": place}).all()
    products = products_of(session, run.tenant, place) if any(e.product for e in found) else []
    return [one for one in found if one.product is None or one.product in products]


def _first(most: int, trials: Iterable[tuple[int, bool]]) -> list[int]:
    found, deadline = dict[int, None](), time.monotonic() + _PATIENCE
    for id_, matches in trials:
        found |= {id_: None} if matches else {}
        if len(found) == most or time.monotonic() > deadline:
            break
    return list(found)


def _is_in(pattern: str, text: str) -> bool:
    """As plain text, or as an expression of RE2, which takes linear time whatever it is given."""
    import re2

    options = re2.Options()
    options.log_errors, options.case_sensitive, options.max_mem = False, False, 2**17
    try:
        return pattern.casefold() in text.casefold() or bool(re2.search(pattern, text, options))
    except re2.error:
        return False


def _note(entry: Entry, tokens: int) -> Note:
    title = wording.within(entry.title, tokens // 3)
    return Note(
        insight_id=entry.id,
        title=title,
        text=wording.within(entry.body, tokens - wording.tokens_in(title)),
        file_patterns=entry.file_patterns,
        commit=entry.commit,
        possibly_stale=entry.possibly_stale,
    )
