"""Lists entries, and answers questions within a budget. Each question is logged."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from coordinator.access.principal import Principal
from coordinator.access.tokens import holder
from coordinator.engine.core.backend import Backend
from coordinator.features.knowledge import access, search, wording
from coordinator.features.knowledge.access import Reader, shown
from coordinator.paging import Window
from coordinator.store.database import clock
from coordinator.store.tables import Citation, Entry, Read
from coordinator.store.tables.extraction import Claim, Source
from wavelease.api import knowledge as view
from wavelease.api.knowledge import Kind, Standing
from wavelease.api.report import Page
from wavelease.base import globs
from wavelease.base.levels import Level, highest
from wavelease.base.text import headline

_MOST_MATCHES = 30
_MOST_IN_INDEX = 100


@dataclass(frozen=True)
class Filter:
    words: str | None = None
    kind: Kind | None = None
    repo: str | None = None
    superseded: bool = False
    """Those too."""


def get(backend: Backend, principal: Principal, entry_id: int) -> view.Entry:
    reader = access.reader(backend, principal)
    with backend.database.read() as session:
        return shown(reader.find(session, entry_id), principal)


def list_entries(
    backend: Backend, principal: Principal, wanted: Filter, window: Window
) -> Page[view.Entry]:
    """With words, the best first. Otherwise candidates, and then the newest."""
    reader, skipped = access.reader(backend, principal, wanted.repo), window.after_number + 1
    with backend.database.read() as session:
        query = reader.entries(session)
        query = query.where(Entry.kind == wanted.kind) if wanted.kind else query
        query = query if wanted.superseded else query.where(Entry.standing != Standing.SUPERSEDED)
        if wanted.words:
            query = search.best(session, query, wanted.words)
        else:
            query = query.order_by(Entry.standing != Standing.CANDIDATE, Entry.id.desc())
        found = session.scalars(query.offset(skipped).limit(window.probe))
        rows = list(enumerate(found, skipped))
        return window.page(
            rows, lambda row: row[0], lambda some: [shown(e, principal) for _, e in some]
        )


def insights(
    backend: Backend,
    principal: Principal,
    repo: str | None,
    category: str | None,
    file_pattern: str | None,
    limit: int,
) -> str:
    """By confidence."""
    reader, found = access.reader(backend, principal, repo), list[view.Entry]()
    with backend.database.read() as session:
        query = reader.entries(session).where(
            Entry.standing == Standing.ACTIVE, Entry.kind.in_((Kind.INSIGHT, Kind.PREFERENCE))
        )
        if category:
            query = query.where(func.lower(Entry.category) == func.lower(category))
        for entry in session.scalars(query.order_by(Entry.confidence.desc(), Entry.id.desc())):
            if len(found) < limit and _is_about(entry, file_pattern):
                found.append(shown(entry, principal))
    text = wording.listing(found)
    asked = " ".join(filter(None, (category, file_pattern))) or "(all insights)"
    log(backend, reader, asked, found, text, reader.level)
    return text


def ask(backend: Backend, principal: Principal, request: view.Query) -> view.Found:
    reader = access.reader(backend, principal, request.repo)
    with backend.database.read() as session:
        section, cited, _ = answer(session, reader, request.query, request.max_tokens)
        claims = select(Claim.entry_id, Source.name, Claim.page).join(Claim.source)
        claims = claims.where(Claim.entry_id.in_(entry.entry_id for entry in cited))
        places = {
            id_: {"source": name, "page": page} for id_, name, page in session.execute(claims)
        }
    log(backend, reader, request.query, cited, section, reader.level)
    citations = [view.Quoted.model_validate(dict(e) | places.get(e.entry_id, {})) for e in cited]
    return view.Found(section=section, citations=citations)


def answer(
    session: Session, reader: Reader, question: str, max_tokens: int
) -> tuple[str, list[view.Entry], Level]:
    """The text, the entries that it quotes, and the highest level of those that it names."""
    active = reader.entries(session).where(Entry.standing == Standing.ACTIVE)
    matching = search.best(session, active.where(Entry.kind != Kind.SPINE), question).limit(
        _MOST_MATCHES
    )
    best = [shown(entry, reader.principal) for entry in session.scalars(matching)]
    others = active.where(Entry.kind == Kind.PAGE, Entry.id.not_in(e.entry_id for e in best))
    # A classified page is named only where it matches, so that not every answer is classified.
    titles = others.where(Entry.level == Level.UNCLASSIFIED).order_by(Entry.title)
    named = titles.with_only_columns(Entry.id, Entry.title)
    index = [(entry.entry_id, entry.title) for entry in best]
    index += [(id_, title) for id_, title in session.execute(named.limit(_MOST_IN_INDEX))]
    level = highest(Level.UNCLASSIFIED, *(entry.level for entry in best))
    return *wording.section(index, best, max_tokens, question), level


def _is_about(entry: Entry, pattern: str | None) -> bool:
    """The caller may give a file, a folder or a pattern of its own."""
    return pattern is None or any(
        globs.meets(own, pattern) or globs.matches(pattern, own) for own in entry.file_patterns
    )


def log(
    backend: Backend,
    reader: Reader,
    query: str,
    cited: Sequence[view.Entry],
    text: str,
    level: Level,
) -> None:
    tenant = reader.principal.tenant
    with backend.database.write() as session:
        read = Read(
            tenant=tenant,
            reader=holder(reader.principal),
            level=level,
            repository=reader.repository,
            query=headline(" ".join(query.casefold().split()).rstrip("?. "), 200),
            found=len(cited),
            tokens=wording.tokens_in(text),
            at=clock(session),
        )
        session.add(read)
        session.flush()
        session.add_all(
            Citation(tenant=tenant, read_id=read.id, entry_id=e.entry_id) for e in cited
        )
