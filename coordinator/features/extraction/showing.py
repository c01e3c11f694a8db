"""What the board shows beside an entry: a spine's table, a quote in its place, and links."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.extraction import scope as scopes
from coordinator.features.extraction.claims import spines
from coordinator.features.extraction.scope import Scope
from coordinator.features.extraction.sources import documents
from coordinator.features.knowledge import access, links
from coordinator.store.tables import Entry
from coordinator.store.tables.extraction import Claim, Source, Spine
from wavelease.api.knowledge import Kind

MOST_LISTED = 500
_AROUND = 300
_FROM_THE_OTHER_END = {
    links.ATTACHED: "has",
    links.CITES: "cited by",
    "supports": "supported by",
    "contradicts": "contradicted by",
    "refines": "refined by",
    "duplicates": "duplicated by",
    "related": "related",
    "under": "above",
}


class Named(NamedTuple):
    entry_id: int
    title: str
    about: str | None = None


class Table(NamedTuple):
    columns: list[Named]
    rows: list[tuple[Named, list[list[Named]]]]
    """Each source, with its claims in each column."""


@dataclass
class Beside:
    whole: Named | None = None
    table: Table | None = None
    place: tuple[str, str, str] | None = None
    """The text before a quote, the quote, and the text after."""
    claims: list[Named] = field(default_factory=list)
    links: list[Named] = field(default_factory=list)
    is_cut: bool = False


def all_spines(backend: Backend, principal: Principal) -> list[Named]:
    with backend.database.read() as session:
        query = scopes.of(session, principal).reader.entries(session)
        found = session.scalars(
            query.join(Spine, Spine.apex_id == Entry.id).order_by(Entry.title).limit(100)
        )
        return [Named(entry.id, entry.title) for entry in found]


def beside(backend: Backend, principal: Principal, entry_id: int) -> Beside:
    with backend.database.read() as session:
        scope, found = scopes.of(session, principal), Beside()
        entry = access.Reader(principal, None).find(session, entry_id)
        if whole := entry.part_of and session.get(Entry, entry.part_of):
            found.whole = Named(whole.id, whole.title)
        if spine := session.get(Spine, entry_id):
            found.table = _table(scope, spine)
        if (claim := session.get(Claim, entry_id)) and not claim.derivation:
            found.place = _in_its_place(session, claim)
        if entry.kind == Kind.SOURCE:
            its = scope.claims(list(session.scalars(select(Source).filter_by(hub_id=entry_id))))
            its = its.order_by(Claim.source_id, Claim.start).limit(MOST_LISTED)
            found.claims = [_named(one.entry) for one in session.scalars(its)]
        linked = links.of(session, scope.reader, entry_id, MOST_LISTED)
        found.is_cut = MOST_LISTED in (len(linked), len(found.claims))
        for other, relation, is_its_own in linked:
            access.note(session, principal, other.id, other.level)
            if entry.kind == Kind.SPINE and other.kind == Kind.CLAIM:
                found.claims.append(Named(other.id, other.title, other.category or ""))
            else:
                found.links.append(Named(other.id, other.title, _how(relation, is_its_own, other)))
        return found


def _table(scope: Scope, spine: Spine) -> Table:
    sources = list(scope.session.scalars(scope.sources(spine.project)))
    claims = {one.entry_id: one for one in scope.session.scalars(scope.claims(sources))}
    cells = defaultdict[tuple[int, int], list[Named]](list)
    for node, id_ in spines.attached(scope, spine):
        if claim := claims.get(id_):
            cells[claim.source_id, node].append(_named(claim.entry))
    for one in sources:
        access.note(scope.session, scope.principal, one.hub_id, one.hub.level)
    nodes = spines.nodes(scope, spine).values()
    return Table(
        [Named(node.id, node.title) for node in nodes],
        [
            (Named(one.hub_id, one.about.title or one.name), [cells[one.id, n.id] for n in nodes])
            for one in sources
        ],
    )


def _named(claim: Entry) -> Named:
    where = (claim.category or "").partition(", ")[2]
    return Named(claim.id, claim.title, where if claim.validations else f"{where}; not yet audited")


def _how(relation: str, is_its_own: bool, other: Entry) -> str:
    if not is_its_own:
        return _FROM_THE_OTHER_END.get(relation) or f"{relation.replace('-', ' ')}, from"
    return f"cites [{other.id}]" if relation == links.CITES else relation.replace("-", " ")


def _in_its_place(session: Session, claim: Claim) -> tuple[str, str, str]:
    """The quote, between whole words of what stands before and after it."""
    document, first = claim.source.document, max(claim.start - _AROUND, 0)
    text = documents.text(session, document, first, claim.stop + _AROUND)
    start, stop = claim.start - first, claim.stop - first
    before, after = text[:start], text[stop:]
    if first:
        before = "… " + re.sub(r"^\S{0,40}\s+", "", before)
    if claim.stop + _AROUND < document.characters:
        after = re.sub(r"\s+\S{0,40}\Z", "", after) + " …"
    return before, text[start:stop], after
