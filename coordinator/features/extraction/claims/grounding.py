"""Stores a claim, if its source bears its quote out, and only once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import select

from coordinator.access.principal import ATTEMPT
from coordinator.features.extraction import quotes
from coordinator.features.extraction.claims import spines
from coordinator.features.extraction.scope import Scope
from coordinator.features.extraction.sources import derivations, documents
from coordinator.features.extraction.sources.slicing import Span
from coordinator.features.knowledge import entries
from coordinator.store.tables import Attempt, Task
from coordinator.store.tables.extraction import Claim, Extraction, Slice, Source
from wavelease.api.extraction import Derivation
from wavelease.api.knowledge import Content, Kind
from wavelease.api.report import TaskStatus
from wavelease.base.text import cut, listed
from wavelease.errors import Code, WaveleaseError
from wavelease.plan.rubric import as_tag

MOST_QUOTED = 2_000
SCRIBE = "scribe-"
"""How the alias of a slice's scribe begins."""

_SEARCHED_AT_ONCE, _LONGEST_FOUND = 1_000_000, 20_000


@dataclass(frozen=True)
class Proposed:
    title: str
    body: str
    quote: str
    tags: Sequence[str]
    after: int | None = None
    """Where to look first."""
    derivation: str | Derivation | None = None


@dataclass(frozen=True)
class Ground:
    evidence: str
    where: str
    start: int = 0
    stop: int = 0
    page: int | None = None
    derivation: Derivation | None = None
    occurrences: int = 1


def find(scope: Scope, source: Source, proposed: Proposed) -> Ground:
    """Under no lock, as this can take seconds."""
    if source.is_data:
        return _derived(scope, source, proposed)
    session, document = scope.session, source.document
    for start, stop in _where_to_look(scope, source, proposed.after):
        text = documents.text(session, document, max(start - 1, 0), stop + 1)
        found = [
            (first, last)
            for first, last in quotes.places(proposed.quote, text)
            if first >= bool(start) and last <= stop - start + bool(start)
        ]
        if found:
            (first, last), offset = found[0], max(start - 1, 0)
            page = documents.page_at(session, document, offset + first)
            where = f"page {page}" if page else f"characters {offset + first} to {offset + last}"
            words = f"\u201c{cut(' '.join(text[first:last].split()), 2 * MOST_QUOTED)}\u201d"
            return Ground(words, where, offset + first, offset + last, page, None, len(found))
    raise WaveleaseError(
        Code.INVALID_REQUEST,
        f"The quote is not in {source.name}, so nothing was stored. Copy it exactly from "
        "read_source: whole words, within one page, with nothing left out.",
    )


def store(scope: Scope, source: Source, proposed: Proposed, ground: Ground) -> dict[str, object]:
    session = scope.session
    scope.note(source.hub_id, to_change=True)
    extraction = scope.extraction or _latest_extraction(scope, source)
    schema, tags = extraction.schema if extraction else "", list(map(as_tag, proposed.tags))
    claim = twin = _twin(scope, source, schema, proposed.title, ground)
    if claim is None:
        content = Content(kind=Kind.CLAIM, title=proposed.title, body=proposed.body)
        content.evidence, content.level = ground.evidence, source.hub.level
        content.category = f"{source.name}, {ground.where}"[:400]
        entry = entries.new(session, scope.principal, content)
        entry.part_of = source.hub_id
        claim = Claim(tenant=source.tenant, entry=entry, source=source, schema=schema, tags=[])
        claim.start, claim.stop, claim.page = ground.start, ground.stop, ground.page
        claim.derivation, claim.writer = ground.derivation, scope.principal.name
        session.add(claim)
    claim.tags = list(dict.fromkeys([*claim.tags, *tags]))
    session.flush()
    known = scope.spines(extraction.project) if extraction else []
    filled = [spine for spine in known if extraction and spine.apex_id in extraction.spines]
    reply = place_of(claim) | {"attached_to": spines.attach_by_tag(scope, filled, [claim])}
    reply |= {"already_stored": True} if twin else {}
    return reply | ({"occurrences": ground.occurrences} if ground.occurrences > 1 else {})


def place_of(claim: Claim) -> dict[str, object]:
    place = {"char_start": claim.start, "char_end": claim.stop, "page": claim.page}
    if claim.derivation:
        rows = (claim.entry.category or "").partition(", rows ")[2]
        return {"note_id": claim.entry_id, **dict.fromkeys(place), "rows": rows}
    return {"note_id": claim.entry_id, **place}


def _derived(scope: Scope, source: Source, proposed: Proposed) -> Ground:
    named = {one.name: one for one in source.about.derivations if one.name}
    how = (
        named.get(proposed.derivation)
        if isinstance(proposed.derivation, str)
        else proposed.derivation
    )
    if how is None:
        known = f", or one of {listed(named)}" * bool(named)
        message = f"{source.name} is data, so pass a derivation: {{op, column, where}}{known}."
        raise WaveleaseError(Code.INVALID_REQUEST, message)
    derived = derivations.compute(documents.lines(scope.session, source.document), how)
    result = f"The {derivations.in_words(how)} is {derived.value:.12g}"
    if not derived.bears_out(proposed.quote):
        message = (
            f"{result}, so nothing was stored. Pass that number as the quote, if the claim holds."
        )
        raise WaveleaseError(Code.INVALID_REQUEST, message)
    return Ground(cut(result, 10_000), f"rows {derived.rows}", derivation=how)


def _where_to_look(scope: Scope, source: Source, after: int | None) -> Iterator[Span]:
    """A sentence can stand twice, so first in the slice that is being written down."""
    size, session = source.document.characters, scope.session
    if after is not None and after < size:
        yield after, min(after + _SEARCHED_AT_ONCE, size)
    scribes = (Task.run_key == Slice.run_key) & (Task.alias == SCRIBE + Slice.stem)
    query = select(Slice.start, Slice.stop).filter_by(source_id=source.id).join(Task, scribes)
    if scope.principal.kind == ATTEMPT:
        task = session.get_one(Attempt, scope.principal.name).task
        query = query.where(Task.id.in_((task.id, task.continues or task.id)))
    else:
        query = query.where(Task.status == TaskStatus.RUNNING)
    for first, last in [*session.execute(query.order_by(Slice.start)), (0, size)]:
        for start in range(first, last, _SEARCHED_AT_ONCE):
            yield start, min(start + _SEARCHED_AT_ONCE + _LONGEST_FOUND, last)


def _latest_extraction(scope: Scope, source: Source) -> Extraction | None:
    query = select(Extraction).join(Slice).where(Slice.source_id == source.id)
    return scope.session.scalar(query.order_by(Extraction.created_at.desc()).limit(1))


def _twin(scope: Scope, source: Source, schema: str, title: str, ground: Ground) -> Claim | None:
    """One sentence can bear two claims, but two scribes word the same claim differently."""
    alike = scope.claims([source]).where(Claim.schema == schema).order_by(Claim.entry_id)
    if ground.derivation:
        found = scope.session.scalars(alike.where(Claim.entry.has(evidence=ground.evidence)))
    else:
        found = scope.session.scalars(
            alike.where(Claim.start < ground.stop, Claim.stop > ground.start)
        )
    around = select(Slice.start, Slice.stop).filter_by(source_id=source.id).distinct()
    around = around.where(Slice.start <= ground.start, Slice.stop >= ground.stop)
    is_in_an_overlap = len(scope.session.execute(around.limit(2)).all()) > 1
    for other in found.all():
        shared = min(other.stop, ground.stop) - max(other.start, ground.start)
        is_same_place = 2 * shared >= max(other.stop - other.start, ground.stop - ground.start)
        is_another_hand = other.writer != scope.principal.name or (
            is_in_an_overlap and scope.principal.kind != ATTEMPT
        )
        if as_tag(other.entry.title) == as_tag(title) or (is_same_place and is_another_hand):
            return other
    return None
