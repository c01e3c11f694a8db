"""Raises the level of the consults that were given an entry, when that entry's level rises."""

from collections.abc import Collection, Iterable

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from coordinator.store.tables import Consult, Entry, Run
from wavelease.base.levels import Level, highest

_PREFIX = "kb:"


def reference(entry_id: int) -> str:
    return f"{_PREFIX}{entry_id}"


def level_now(session: Session, references: Iterable[str]) -> Level:
    ids = [int(one.removeprefix(_PREFIX)) for one in references if one.startswith(_PREFIX)]
    query = select(Entry.level).where(Entry.id.in_(ids)).with_for_update(read=True)
    return highest(Level.UNCLASSIFIED, *session.scalars(query))


def raise_consults(session: Session, tenant: str, entry_ids: Collection[int], level: Level) -> None:
    """A consult is told its asker's earlier answers, so those that followed it rise too."""
    references, conversations = set(map(reference, entry_ids)), set[tuple[str, str]]()
    columns = (Consult.run_key, Consult.initiative_key, Consult.asker, Consult.sources)
    query = select(*columns).filter_by(tenant=tenant).order_by(Consult.at)
    for run_key, initiative, asker, sources in session.execute(query).all() if references else ():
        if not references.isdisjoint(sources):
            conversations.add((initiative, asker))
        if (initiative, asker) in conversations:
            lower = update(Run).where(Run.key == run_key, Run.level.in_(level.and_below))
            session.execute(lower.values(level=level))
