"""Adds, validates, confirms, supersedes and removes entries."""

from datetime import timedelta

from sqlalchemy import Select, and_, delete, exists, or_, select, update
from sqlalchemy.orm import Session

from coordinator.access import clearance
from coordinator.access.principal import ATTEMPT, Capability, Principal
from coordinator.access.tokens import holder
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.queries import wrong_state
from coordinator.features import products
from coordinator.features.knowledge import access, links, quoted, search
from coordinator.features.knowledge.access import Reader, shown
from coordinator.features.telemetry import subjects
from coordinator.store.database import clock, log_event
from coordinator.store.tables import Entry, Run, Witness
from coordinator.store.tables.extraction import Document, Source
from wavelease.api import knowledge as view
from wavelease.api.knowledge import Content, EntryRequest, Kind, Standing
from wavelease.api.report import TokenKind
from wavelease.base.durations import parse_duration
from wavelease.base.levels import Level, highest
from wavelease.base.text import listed
from wavelease.errors import invalid

_DOUBTFUL = 0.3


def add(
    backend: Backend,
    principal: Principal,
    request: EntryRequest,
    session_id: str | None = None,
    inferred: bool = False,
) -> view.Entry:
    """With a session, it holds where that works. A tool call is an agent's, whatever its token."""
    reader = access.reader(backend, principal, request.repo)
    if request.kind in view.EXTRACTED:
        raise invalid(f"Only an extraction adds a {request.kind}.")
    if request.kind == Kind.PAGE or request.supersedes is not None:
        principal.require(Capability.SUBMIT)
    clearance.require_level(principal, request.level)
    if request.product and (request.repo or request.repository):
        raise invalid("Give a repository or a product, and not both.")
    with backend.database.write() as session:
        source = subjects.writable(session, principal, session_id) if session_id else None
        place = (source and source.repository) or reader.repository or request.repository
        changes: dict[str, object] = {"repository": place}
        if principal.kind == ATTEMPT:
            changes = {"repository": reader.repository, "product": None, "commit": None}
            source = source or subjects.find(session, principal, principal.name)
        elif request.product:
            products.find(session, principal.tenant, request.product)
        user = source.user if source and principal.kind == ATTEMPT else holder(principal)
        stated = principal.kind == TokenKind.HUMAN and not (inferred or request.candidate)
        run = session.get(Run, source.run_key) if source and source.run_key else None
        if run and run.is_consult:
            raise wrong_state("A consult only reads, so it adds nothing to the knowledge base.")
        entry = store(session, principal, user, request.model_copy(update=changes), run, stated)
        entry.session_id = entry.session_id or (source.id if source else None)
        if request.supersedes is not None:
            _supersede(session, Reader(principal, None), request.supersedes, entry)
        return shown(entry, principal)


def store(
    session: Session,
    author: Principal,
    user: str,
    content: Content,
    run: Run | None,
    stated: bool = False,
) -> Entry:
    """The same again changes nothing. A page replaces the one of its title and level."""
    is_preference = content.kind == Kind.PREFERENCE
    if run:
        content = content.model_copy(
            update={"level": highest(content.level, clearance.level_of(run))}
        )
    is_inferred = is_preference and not stated
    entry = new(session, author, content)
    entry.private_to = user if is_preference else None
    entry.initiative_key = run.initiative_key if run else None
    if is_inferred:
        entry.standing = Standing.CANDIDATE
        entry.author = author.actor if author.kind == ATTEMPT else f"an agent of {author.actor}"
    shared = ("tenant", "kind", "title", "repository", "product", "private_to", "level")
    alike = select(Entry).filter_by(**{name: getattr(entry, name) for name in shared})
    namesakes = session.scalars(alike.where(Entry.standing != Standing.SUPERSEDED)).all()
    said = ("body", "file_patterns", "error_patterns", "category", "evidence", "insight_type")
    for other in namesakes:
        if all(getattr(other, name) == getattr(entry, name) for name in said):
            other.standing = other.standing if is_inferred else Standing.ACTIVE
            return other
    session.add(entry)
    session.flush()
    for other in namesakes if entry.kind == Kind.PAGE else ():
        _replace(other, entry)
    if author.kind == ATTEMPT:
        _witness(session, author, entry)
    return entry


def new(session: Session, author: Principal, content: Content) -> Entry:
    """Not yet added."""
    return Entry(
        **content.model_dump(include=set(Content.model_fields)),
        tenant=author.tenant,
        standing=Standing.ACTIVE,
        words=search.words_of(content),
        author=author.actor,
        created_at=(now := clock(session)),
        touched_at=now,
    )


def validate(backend: Backend, principal: Principal, entry_id: int) -> view.Validated:
    reader = access.reader(backend, principal)
    with backend.database.write() as session:
        entry = reader.find(session, entry_id, to_change=True)
        if (entry.kind, entry.standing) != (Kind.INSIGHT, Standing.ACTIVE):
            raise wrong_state(f"Entry {entry_id} is not an active insight.")
        counts = principal.kind != ATTEMPT or _witness(session, principal, entry)
        if counts:
            entry.confidence = round(entry.confidence + (1 - entry.confidence) / 5, 6)
            entry.validations, entry.touched_at = entry.validations + 1, clock(session)
        return view.Validated(validated=counts, confidence=entry.confidence)


def confirm(backend: Backend, principal: Principal, entry_id: int) -> view.Entry:
    reader = access.reader(backend, principal)
    principal.require_kind([TokenKind.HUMAN], "confirm a preference")
    with backend.database.write() as session:
        entry = reader.find(session, entry_id, to_change=True)
        if entry.kind != Kind.PREFERENCE or entry.standing == Standing.SUPERSEDED:
            raise wrong_state(f"Entry {entry_id} is not a preference that waits to be confirmed.")
        entry.standing, entry.touched_at = Standing.ACTIVE, clock(session)
        return shown(entry, principal)


def classify(backend: Backend, principal: Principal, entry_id: int, level: Level) -> view.Entry:
    reader = access.reader(backend, principal)
    principal.require_kind([TokenKind.HUMAN], "change a level")
    clearance.require_level(principal, level)
    with backend.database.write() as session:
        entry = reader.find(session, entry_id, to_change=True)
        words = f"entry {entry_id} is {level}, and was {entry.level}"
        if entry.part_of:
            raise wrong_state(f"Entry {entry_id} has the level of entry {entry.part_of}.")
        texts = select(Source.document_id).filter_by(hub_id=entry_id)
        hubs = session.scalars(select(Source.hub_id).where(Source.document_id.in_(texts)))
        whole = _with_their_parts([entry_id, *hubs])
        lower = Entry.id.in_(links.citing(whole)) & Entry.level.in_(level.and_below)
        changed = update(Entry).where(Entry.id.in_(whole) | lower).values(level=level)
        ids = session.scalars(changed.returning(Entry.id)).all()
        quoted.raise_consults(session, entry.tenant, ids, level)
        _log(session, principal, "knowledge.classified", words)
        return shown(entry, principal)


def supersede(backend: Backend, principal: Principal, entry_id: int, by: int) -> view.Entry:
    principal.require(Capability.SUBMIT)
    reader = access.reader(backend, principal)
    with backend.database.write() as session:
        return shown(_supersede(session, reader, entry_id, reader.find(session, by)), principal)


def remove(backend: Backend, principal: Principal, entry_id: int) -> view.Entry:
    principal.require(Capability.COLLECT)
    reader = access.reader(backend, principal)
    with backend.database.write() as session:
        entry = reader.find(session, entry_id, to_change=True)
        _delete(session, principal, [entry])
        return shown(entry, principal)


def prune(backend: Backend, principal: Principal, request: view.PruneRequest) -> view.Pruned:
    """What is superseded, unconfirmed, doubtful or stale, and has not been touched for a while."""
    principal.require(Capability.COLLECT)
    reader = access.reader(backend, principal)
    weak = or_(Entry.confidence < _DOUBTFUL, Entry.possibly_stale)
    spent = or_(Entry.standing != Standing.ACTIVE, and_(Entry.kind == Kind.INSIGHT, weak))
    with backend.database.write() as session:
        cutoff = clock(session) - timedelta(seconds=parse_duration(request.older_than))
        query = reader.entries(session).where(spent, Entry.touched_at < cutoff).order_by(Entry.id)
        found = list(session.scalars(query.with_for_update()))
        if found and not request.dry_run:
            _delete(session, principal, found)
        return view.Pruned(entries=[shown(entry, principal) for entry in found])


def doubt_the_pages_on(session: Session, ids: Select[int]) -> None:
    citing = update(Entry).where(Entry.id.in_(links.citing(ids)), Entry.kind == Kind.PAGE)
    session.execute(citing.values(possibly_stale=True))


def _with_their_parts(ids: list[int]) -> Select[int]:
    return select(Entry.id).where(Entry.id.in_(ids) | Entry.part_of.in_(ids))


def _supersede(session: Session, reader: Reader, old_id: int, new: Entry) -> Entry:
    old = reader.find(session, old_id, to_change=True)
    if (
        old is new
        or old.kind in (Kind.SOURCE, Kind.SPINE)
        or new.standing != Standing.ACTIVE
        or (new.private_to, new.level) != (old.private_to, old.level)
    ):
        raise wrong_state(
            f"Entry {old.id} can be superseded only by another that is active, "
            "and that the same people can see."
        )
    _replace(old, new)
    old.touched_at = clock(session)
    return old


def _replace(old: Entry, new: Entry) -> None:
    old.standing, old.superseded_by, old.touched_at = Standing.SUPERSEDED, new.id, new.touched_at


def _witness(session: Session, attempt: Principal, entry: Entry) -> bool:
    """False if it is one already. The entry's lock, or its newness, keeps two calls apart."""
    if session.get(Witness, (attempt.name, entry.id)):
        return False
    session.add(Witness(tenant=attempt.tenant, attempt_id=attempt.name, entry_id=entry.id))
    return True


def _delete(session: Session, principal: Principal, found: list[Entry]) -> None:
    its = [entry.id for entry in found if entry.kind in (Kind.SOURCE, Kind.SPINE)]
    texts = session.scalars(select(Source.document_id).where(Source.hub_id.in_(its))).all()
    doubt_the_pages_on(session, _with_their_parts([entry.id for entry in found]))
    session.execute(delete(Entry).where(Entry.part_of.in_(its)))
    for entry in found:
        session.delete(entry)
    session.flush()
    unused = ~exists().where(Source.document_id == Document.id)
    session.execute(delete(Document).where(Document.id.in_(texts), unused))
    ids = listed((str(entry.id) for entry in found), 100)
    _log(session, principal, "knowledge.removed", f"removed from the knowledge base: {ids}")


def _log(session: Session, principal: Principal, kind: str, message: str) -> None:
    log_event(session, principal.tenant, kind, principal.actor, message)
