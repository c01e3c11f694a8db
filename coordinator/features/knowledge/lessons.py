"""What an attempt's end means for the knowledge base: what it learned, and what it outdated."""

import time
from collections.abc import Sequence
from itertools import product

from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from coordinator.access.principal import ATTEMPT, Principal
from coordinator.engine.core.change import Change
from coordinator.features.knowledge import entries, notes
from coordinator.features.telemetry import subjects
from coordinator.store.tables import Attempt, Entry, Task, Witness
from wavelease.api.knowledge import MAX_BODY, MOST_PATTERNS, Content, Kind
from wavelease.base import globs, paths
from wavelease.base.text import cut, headline
from wavelease.plan.roster import Role

MEMORY = "memory"
_MOST_COMPARED = 20_000
# This runs under a scope's lock. Past this many seconds, the less trusted insights go unchecked.
_PATIENCE = 1


def remember(change: Change, attempt: Attempt) -> None:
    """The result of a memory task that has logged no insight is one, about what its run wrote."""
    session, task, author = change.session, attempt.task, _as_principal(attempt)
    if task.spec.agent != MEMORY or not (task.result or "").strip():
        return
    own = select(Witness).join(Entry).where(Witness.attempt_id == attempt.id)
    if session.scalar(select(exists(own.where(Entry.author == author.actor)))):
        return
    run, theirs = (
        task.run,
        select(Task.writes).filter_by(run_key=task.run_key, role=Role.IMPLEMENTER),
    )
    written = paths.coarsened((p for ps in session.scalars(theirs) for p in ps), MOST_PATTERNS)
    content = Content(
        kind=Kind.INSIGHT,
        title=f"Learned in run {run.run_id}: {headline(run.options.goal)}".removesuffix(": "),
        body=cut(task.result or "", MAX_BODY - 100),
        category=MEMORY,
        repository=subjects.place_of(run),
    )
    content.file_patterns = ["**" if path == paths.ROOT else path for path in written]
    entries.store(session, author, author.name, content, run).session_id = attempt.id


def pin(session: Session, attempt: Attempt, commit: str) -> None:
    """What it wrote or validated is true of this commit."""
    theirs = select(Witness.entry_id).filter_by(attempt_id=attempt.id)
    _update(session, attempt, session.scalars(theirs).all(), commit=commit, possibly_stale=False)


def doubt(session: Session, attempt: Attempt, ids: Sequence[int], changed: Sequence[str]) -> None:
    """These insights may be stale, and so may any about these files."""
    stale = list(ids)
    if changed:
        insights = notes.active(session, attempt.task.run)
        patterns = [(one.id, pattern) for one in insights for pattern in one.file_patterns]
        # For a very large change, its folders stand for its files.
        is_few = len(changed) * len(patterns) <= _MOST_COMPARED
        places = (
            changed if is_few else paths.coarsened(changed, _MOST_COMPARED // len(patterns) + 1)
        )
        fits = globs.matches if is_few else globs.meets
        deadline = time.monotonic() + _PATIENCE
        for (id_, pattern), place in product(patterns, places):
            if time.monotonic() > deadline:
                break
            stale += [id_] if fits(pattern, place) else []
    _update(session, attempt, stale, possibly_stale=True)


def _update(session: Session, attempt: Attempt, ids: Sequence[int], **values: object) -> None:
    """One that is locked is passed over: waiting under a scope's lock could close a cycle."""
    if ids:
        free = select(Entry.id).where(Entry.tenant == attempt.tenant, Entry.id.in_(set(ids)))
        chosen = Entry.id.in_(free.with_for_update(skip_locked=True, key_share=True))
        session.execute(update(Entry).where(chosen).values(values))


def _as_principal(attempt: Attempt) -> Principal:
    return Principal(attempt.tenant, ATTEMPT, attempt.id)
