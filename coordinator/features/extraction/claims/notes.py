"""What the `note` tool does."""

import re
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import select

from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.queries import wrong_state
from coordinator.features.extraction import scope as scopes
from coordinator.features.extraction.claims import grounding
from coordinator.features.extraction.scope import Scope
from coordinator.features.extraction.sources import derivations, documents
from coordinator.features.knowledge import access, entries, links
from coordinator.store.database import clock
from coordinator.store.tables import Entry
from coordinator.store.tables.extraction import Claim
from wavelease.api.extraction import Derivation, Position
from wavelease.api.knowledge import Body, Content, Kind, Standing
from wavelease.api.logged_values import Line, Number
from wavelease.api.report import TokenKind
from wavelease.api.wire import Request
from wavelease.base.levels import highest
from wavelease.errors import invalid, needed

Reply = dict[str, object]

_MOST_LISTED, _MOST_CITED = 50, 500
_CITED = re.compile(r"`[^`]*`|(?<!\w)\[(\d{1,12}(?:, ?\d{1,12})*)\](?!\()")


class NoteRequest(Request):
    action: Literal["add", "attach", "link", "get", "reject"]
    graph: Line
    title: Line | None = None
    body: Body | None = None
    quote: Annotated[str, Field(max_length=grounding.MOST_QUOTED)] | None = None
    tags: Annotated[list[Line], Field(max_length=50)] | None = None
    note_id: Number | None = None
    target_id: Number | None = None
    target_graph: Line | None = None
    relation: Line | None = None
    char_start: Position | None = None
    char_end: Position | None = None
    derivation: Derivation | str | None = None
    distinct: bool = False


def note(backend: Backend, principal: Principal, asked: NoteRequest) -> Reply:
    with backend.database.read() as session:
        scope = scopes.of(session, principal, to_write=asked.action != "get")
        is_of_a_project = not asked.quote and scope.has_project(asked.graph)
        if asked.action == "get":
            return _list(scope, asked) if asked.note_id is None else _get(scope, asked.note_id)
        if asked.action == "add" and not is_of_a_project:
            proposed = _proposed(asked)
            ground = grounding.find(scope, scope.source(asked.graph), proposed)
    with backend.database.write() as session:
        scope = scopes.of(session, principal, to_write=True)
        if asked.action == "reject":
            return _reject(scope, asked)
        if asked.action != "add":
            return _link(scope, asked)
        if is_of_a_project:
            return _add_page(scope, asked)
        return grounding.store(scope, scope.source(asked.graph), proposed, ground)


def _proposed(asked: NoteRequest) -> grounding.Proposed:
    quote = needed(asked.quote if re.search(r"\w", asked.quote or "") else None, "quote")
    said = needed(asked.title, "title"), asked.body or "", quote, asked.tags or []
    return grounding.Proposed(*said, asked.char_start, asked.derivation, asked.distinct)


def _add_page(scope: Scope, asked: NoteRequest) -> Reply:
    """A synthesis is grounded in claims, as those are in quotes."""
    session, body = scope.session, needed(asked.body, "body")
    ids = {int(one) for some in _CITED.findall(body) for one in some.split(",") if one}
    if not 0 < len(ids) <= _MOST_CITED:
        message = f"A page cites 1 to {_MOST_CITED} claims, each as [ID]. A claim needs a `quote`."
        raise invalid(message)
    cited = [_claim(scope, id_).entry for id_ in sorted(ids)]
    title = f"{asked.graph}: {needed(asked.title, 'title')}"[:400]
    content = Content(title=title, body=body, category=scopes.synthesis_of(asked.graph))
    content.level = highest(*(entry.level for entry in cited))
    namesakes = scope.reader.entries(session).filter_by(title=title, standing=Standing.ACTIVE)
    if any(one.category != content.category for one in session.scalars(namesakes)):
        raise wrong_state("Someone has written a page of that title. Choose another.")
    page = entries.store(session, scope.principal, scope.principal.name, content, None)
    for entry in cited:
        links.put(session, page, entry, links.CITES)
    if asked.target_id is not None and asked.target_id not in ids:
        links.put(session, page, scope.note(asked.target_id), links.ATTACHED)
    return {"note_id": page.id, "cites": sorted(ids)}


def _link(scope: Scope, asked: NoteRequest) -> Reply:
    ids = needed(asked.note_id, "note_id"), needed(asked.target_id, "target_id")
    ends = {id_: scope.note(id_, to_change=True) for id_ in sorted(ids)}
    one, other = ends[ids[0]], ends[ids[1]]
    relation = links.ATTACHED if asked.action == "attach" else asked.relation or "related"
    if asked.action == "attach" and other.kind not in (Kind.SPINE, Kind.SOURCE):
        raise wrong_state(f"Note {other.id} is no spine's node. Use link.")
    row = links.put(scope.session, one, other, relation, scope.principal.kind == TokenKind.HUMAN)
    return dict(links.shown(row))


def _reject(scope: Scope, asked: NoteRequest) -> Reply:
    entry = _claim(scope, needed(asked.note_id, "note_id")).entry
    why = f"Rejected by {scope.principal.actor}: {needed(asked.body, 'body')[:2_000]}"
    entry.body = f"{why}\n\n{entry.body[:90_000]}".strip()
    entry.standing, entry.touched_at = Standing.SUPERSEDED, clock(scope.session)
    entries.doubt_the_pages_on(scope.session, select(Entry.id).filter_by(id=entry.id))
    return {"note_id": entry.id, "rejected": True}


def _get(scope: Scope, note_id: int) -> Reply:
    session, entry = scope.session, scope.note(note_id)
    access.note(session, scope.principal, entry.id, entry.level)
    reply: Reply = {
        "note_id": entry.id,
        "kind": entry.kind,
        "title": entry.title,
        "body": entry.body,
    }
    if claim := session.get(Claim, entry.id):
        reply |= _shown(scope, claim) | {"is_rejected": entry.standing != Standing.ACTIVE}
    if claim and claim.derivation:
        lines = documents.lines(session, claim.source.document)
        reply["value"] = float(derivations.compute(lines, claim.derivation).value)
    reply["links"] = [
        {"note_id": other.id, "title": other.title, "relation": relation, "is_outgoing": is_its_own}
        for other, relation, is_its_own in links.of(session, scope.reader, entry.id, 200)
    ]
    return reply


def _list(scope: Scope, asked: NoteRequest) -> Reply:
    """`target_id` is the claim after which it goes on."""
    query = scope.claims([scope.source(asked.graph)]).where(Claim.entry_id > (asked.target_id or 0))
    query = query.where(Claim.start >= (asked.char_start or 0))
    query = query.where(Claim.start < asked.char_end) if asked.char_end else query
    found = scope.session.scalars(query.order_by(Claim.entry_id).limit(_MOST_LISTED + 1)).all()
    reply: Reply = {"claims": [_shown(scope, one) for one in found[:_MOST_LISTED]]}
    if found[_MOST_LISTED:]:
        reply["more"] = f"Call again with target_id {found[_MOST_LISTED - 1].entry_id}."
    return reply


def _shown(scope: Scope, claim: Claim) -> Reply:
    entry, document = claim.entry, claim.source.document
    said: Reply = {"graph": claim.source.name, "title": entry.title, "body": entry.body}
    said |= grounding.place_of(claim) | {"tags": claim.tags, "is_audited": entry.validations > 0}
    if claim.derivation:
        how = claim.derivation.model_dump(exclude_defaults=True)
        return said | {"quote": entry.evidence, "derivation": how}
    return said | {"quote": documents.text(scope.session, document, claim.start, claim.stop)}


def _claim(scope: Scope, note_id: int) -> Claim:
    active = select(Claim).filter_by(entry_id=scope.note(note_id).id).join(Claim.entry)
    if found := scope.session.scalar(active.where(Entry.standing == Standing.ACTIVE)):
        return found
    raise invalid(f"Note {note_id} is no claim, or was rejected.")
