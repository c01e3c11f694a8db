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
from wavelease.errors import invalid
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
    is_distinct: bool = False
    """From what another scribe has made of the same words."""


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
        offset = max(start - quotes.AROUND, 0)
        text = documents.text(session, document, offset, stop + quotes.AROUND)
        places = quotes.places(proposed.quote, text)
        if found := [(a, b) for a, b in places if start <= offset + a and offset + b <= stop]:
            first, last = found[0]
            page = documents.page_at(session, document, offset + first)
            where = f"page {page}" if page else f"characters {offset + first} to {offset + last}"
            words = f"\u201c{cut(' '.join(text[first:last].split()), 2 * MOST_QUOTED)}\u201d"
            return Ground(words, where, offset + first, offset + last, page, None, len(found))
    raise invalid(
        f"The quote is not in {source.name}, so nothing was stored. Copy it exactly from "
        "read_source: whole words, within one page, with nothing left out.",
    )


def store(scope: Scope, source: Source, proposed: Proposed, ground: Ground) -> dict[str, object]:
    session = scope.session
    scope.note(source.hub_id, to_change=True)
    own = [s for s in _being_written(scope, source) if s.start <= ground.start < s.stop]
    extraction = scope.extraction or (own[0].extraction if own else _latest(scope, source))
    schema, tags = extraction.schema if extraction else "", list(map(as_tag, proposed.tags))
    writer = _writer(scope, source, extraction, own, ground)
    claim = twin = _twin(scope, source, schema, writer, proposed, ground)
    if claim is None:
        content = Content(kind=Kind.CLAIM, title=proposed.title, body=proposed.body)
        content.evidence, content.level = ground.evidence, source.hub.level
        content.category = f"{source.name}, {ground.where}"[:400]
        entry = entries.new(session, scope.principal, content)
        entry.part_of = source.hub_id
        claim = Claim(tenant=source.tenant, entry=entry, source=source, schema=schema, tags=[])
        claim.start, claim.stop, claim.page = ground.start, ground.stop, ground.page
        claim.derivation, claim.writer = ground.derivation, writer or ""
        session.add(claim)
    claim.tags = list(dict.fromkeys([*claim.tags, *tags]))
    session.flush()
    known = scope.spines(extraction.project) if extraction else []
    filled = [spine for spine in known if extraction and spine.apex_id in extraction.spines]
    reply = place_of(claim) | {"attached_to": spines.attach_by_tag(scope, filled, [claim])}
    if twin:
        reply |= {"already_stored": True, "title": twin.entry.title}
        reply["next"] = "If yours is another claim, give it another title and pass distinct."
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
        raise invalid(message)
    derived = derivations.compute(documents.lines(scope.session, source.document), how)
    result = f"The {derivations.in_words(how)} is {derived.in_digits}"
    if not derived.bears_out(proposed.quote):
        message = (
            f"{result}, so nothing was stored. Pass that number as the quote, if the claim holds."
        )
        raise invalid(message)
    return Ground(cut(result, 10_000), f"rows {derived.rows}", derivation=how)


def _where_to_look(scope: Scope, source: Source, after: int | None) -> Iterator[Span]:
    """A sentence can stand twice, so first in the slice that is being written down."""
    size = source.document.characters
    if after is not None and after < size:
        yield from ((after, min(after + far, size)) for far in (_LONGEST_FOUND, _SEARCHED_AT_ONCE))
    for first, last in [*((s.start, s.stop) for s in _being_written(scope, source)), (0, size)]:
        for start in range(first, last, _SEARCHED_AT_ONCE):
            yield start, min(start + _SEARCHED_AT_ONCE + _LONGEST_FOUND, last)


def _being_written(scope: Scope, source: Source) -> Sequence[Slice]:
    """An attempt's own slice, or those whose scribes a driver has claimed."""
    scribes = (Task.run_key == Slice.run_key) & (Task.alias == SCRIBE + Slice.stem)
    query = select(Slice).filter_by(source_id=source.id).join(Task, scribes).order_by(Slice.start)
    if scope.principal.kind == ATTEMPT:
        task = scope.session.get_one(Attempt, scope.principal.name).task
        query = query.where(Task.id.in_((task.id, task.continues or task.id)))
    else:
        query = query.where(Task.status == TaskStatus.RUNNING, Task.run.has(hosted=True))
    return scope.session.scalars(query).all()


def _latest(scope: Scope, source: Source) -> Extraction | None:
    query = select(Extraction).join(Slice).where(Slice.source_id == source.id)
    return scope.session.scalar(query.order_by(Extraction.created_at.desc()).limit(1))


def _writer(
    scope: Scope, source: Source, extraction: Extraction | None, own: list[Slice], ground: Ground
) -> str | None:
    """The slice for which it is stored. None if that could be either of two."""
    around = select(Slice).filter_by(source_id=source.id, extraction=extraction)
    around = around.where(Slice.start <= ground.start, Slice.stop > ground.start)
    found = own or scope.session.scalars(around.limit(2)).all()
    return f"{found[0].run_key} {found[0].stem}" if len(found) == 1 else None


def _twin(
    scope: Scope, source: Source, schema: str, writer: str | None, new: Proposed, ground: Ground
) -> Claim | None:
    """One sentence can bear two claims, but two scribes word the same claim differently."""
    alike = scope.claims([source]).where(Claim.schema == schema).order_by(Claim.entry_id)
    if ground.derivation:
        alike = alike.where(Claim.entry.has(evidence=ground.evidence))
    else:
        alike = alike.where(Claim.start < ground.stop, Claim.stop > ground.start)
    found, title = scope.session.scalars(alike).all(), new.title.casefold().split()

    def is_anothers_wording(other: Claim) -> bool:
        shared = min(other.stop, ground.stop) - max(other.start, ground.start)
        is_same_place = 2 * shared >= max(other.stop - other.start, ground.stop - ground.start)
        return is_same_place and other.writer != writer and not new.is_distinct

    namesakes = (other for other in found if other.entry.title.casefold().split() == title)
    return next(namesakes, None) or next(filter(is_anothers_wording, found), None)
