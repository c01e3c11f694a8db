"""Links between entries. One that a person has made, only a person changes."""

from collections.abc import Sequence

from sqlalchemy import Select, Subquery, select, union_all
from sqlalchemy.orm import Session

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.knowledge import access
from coordinator.store.tables import Entry, Link
from wavelease.api import knowledge as view
from wavelease.api.report import TokenKind
from wavelease.errors import invalid
from wavelease.plan.rubric import as_tag

ATTACHED, CITES = "attached", "cites"
UNRELATED = "unrelated"
"""It has been judged that there is no link."""


def link(
    backend: Backend, principal: Principal, entry_id: int, request: view.LinkRequest
) -> view.Link:
    principal.require(Capability.SUBMIT)
    reader, is_a_person = access.reader(backend, principal), principal.kind == TokenKind.HUMAN
    with backend.database.write() as session:
        ends = {
            one: reader.find(session, one, True) for one in sorted({entry_id, request.target_id})
        }
        one, other = ends[entry_id], ends[request.target_id]
        return shown(put(session, one, other, request.relation, is_a_person, is_a_person))


def put(
    session: Session,
    entry: Entry,
    target: Entry,
    relation: str,
    by_person: bool = False,
    overrules: bool = False,
) -> Link:
    """The caller keeps others from linking these two meanwhile."""
    if entry is target:
        raise invalid("A note cannot be linked to itself.")
    if as_tag(relation) == CITES and entry.kind != view.Kind.PAGE:
        relation = "refers-to"
    lower, higher = sorted((entry.id, target.id))
    row = session.get(Link, (lower, higher)) or Link(
        tenant=entry.tenant, lower=lower, higher=higher
    )
    if row.relation != CITES and (overrules or not row.by_person):  # Levels follow citations.
        row.points_up, row.relation, row.by_person = entry.id == lower, as_tag(relation), by_person
        session.add(row)
    return row


def both_ways() -> Subquery:
    """Each link twice, as `one` and `other`. `is_its_own` where it points from `one`."""
    up = select(Link.lower.label("one"), Link.higher.label("other"), Link.relation)
    down = select(Link.higher, Link.lower, Link.relation, ~Link.points_up)
    return union_all(up.add_columns(Link.points_up.label("is_its_own")), down).subquery()


def citing(ids: Select[int]) -> Select[int]:
    ends = both_ways()
    return select(ends.c.one).where(
        ends.c.other.in_(ids), ends.c.relation == CITES, ends.c.is_its_own
    )


def of(
    session: Session, reader: access.Reader, entry_id: int, most: int
) -> Sequence[tuple[Entry, str, bool]]:
    """The other end of each, with the relation and whether it points there."""
    links = both_ways()
    query = select(Entry, links.c.relation, links.c.is_its_own).join(
        links, links.c.other == Entry.id
    )
    query = query.where(links.c.one == entry_id, links.c.relation != UNRELATED)
    query = query.where(reader.sees(session), Entry.standing == view.Standing.ACTIVE)
    query = query.order_by(Entry.kind == view.Kind.CLAIM, Entry.id)  # Claims can be many.
    return [(e, r, bool(own)) for e, r, own in session.execute(query.limit(most))]


def shown(row: Link) -> view.Link:
    start, end = (row.lower, row.higher) if row.points_up else (row.higher, row.lower)
    return view.Link(note_id=start, target_id=end, relation=row.relation, by_person=row.by_person)
