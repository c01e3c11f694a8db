"""Gives a stored document a name, a hub note and a place in a project, and reads it out."""

from sqlalchemy import func, select, update

from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.queries import wrong_state
from coordinator.features.extraction import scope as scopes
from coordinator.features.extraction.scope import Scope
from coordinator.features.extraction.sources import derivations, documents
from coordinator.features.knowledge import entries
from coordinator.store.database import upsert
from coordinator.store.tables import Entry
from coordinator.store.tables.extraction import Claim, Document, Membership, Slice, Source
from wavelease.api import extraction as view
from wavelease.api.extraction import About, ExtractionRequest, SourceRequest
from wavelease.api.knowledge import Content, Kind, Standing
from wavelease.base.levels import Level
from wavelease.base.text import counted
from wavelease.errors import Code, WaveleaseError, invalid

_MOST_READ = 1_000_000


def register(scope: Scope, request: ExtractionRequest) -> list[Source]:
    session, tenant, found = scope.session, scope.principal.tenant, list[Source]()
    shared_hub = None
    for wanted in request.sources:
        if any(one.name == wanted.name for one in found):
            raise invalid(f"Two sources are named {wanted.name}.")
        source = session.scalar(select(Source).filter_by(tenant=tenant, name=wanted.name))
        document = _document(scope, wanted, source)
        said = wanted.model_dump(include=set(About.model_fields), exclude_defaults=True)
        if source is None:
            hub = shared_hub or _hub(scope, request, wanted, document)
            shared_hub = None if request.hub_per_source else hub
            source = Source(tenant=tenant, name=wanted.name, document=document, hub=hub)
            source.is_data, source.about = wanted.kind == "data", About(**said)
            session.add(source)
            session.flush()
        elif source.document is not document:
            raise WaveleaseError(
                Code.ALREADY_EXISTS,
                f"The source {wanted.name} has other content, which its claims quote. Give this "
                f"another name, or remove that with `wavelease kb remove {source.hub_id}`.",
            )
        else:
            before = source.is_data, source.about.derivations
            source.about = About(**source.about.model_dump(exclude_defaults=True) | said)
            source.is_data |= wanted.kind == "data"
            if before != (source.is_data, source.about.derivations):
                session.execute(update(Slice).filter_by(source_id=source.id).values(is_done=False))
        for how in wanted.derivations:
            derivations.compute(documents.lines(session, document), how)
        upsert(session, Membership, tenant=tenant, project=request.project, source_id=source.id)
        found.append(source)
    return found


def read(
    backend: Backend, principal: Principal, name: str, start: int | None, stop: int | None
) -> str:
    with backend.database.read() as session:
        document = scopes.of(session, principal).source(name).document
        start, size = start or 0, document.characters
        stop = size if stop is None else min(stop, size)
        if not 0 < stop - start <= _MOST_READ:
            message = f"{name} has {size:,} characters. Ask for 1 to {_MOST_READ:,} of them."
            raise invalid(message)
        return documents.text(session, document, start, stop)


def shown(scope: Scope, sources: list[Source]) -> list[view.Source]:
    audited = func.count().filter(Entry.validations > 0)
    query = (
        select(Claim.source_id, func.count(), audited).join(Claim.entry).group_by(Claim.source_id)
    )
    query = query.where(Claim.source_id.in_(one.id for one in sources))
    rows = scope.session.execute(query.where(Entry.standing == Standing.ACTIVE))
    counts = {id_: {"claims": claims, "audited": audited} for id_, claims, audited in rows}
    return [
        view.Source(
            name=one.name,
            hub_id=one.hub_id,
            content_hash=one.document.digest,
            **counts.get(one.id, {"claims": 0, "audited": 0}),
        )
        for one in sources
    ]


def _document(scope: Scope, wanted: SourceRequest, known: Source | None) -> Document:
    session = scope.session
    if wanted.content_hash:
        digest = wanted.content_hash.removeprefix("sha256:").lower()
        query = select(Document).filter_by(tenant=scope.principal.tenant, digest=digest)
        if (document := session.scalar(query)) is None:
            raise WaveleaseError(Code.NOT_FOUND, f"No stored file has the hash of {wanted.name}.")
    elif wanted.path or not (wanted.graph or known):
        raise invalid(
            f"{wanted.name} needs a content_hash: the coordinator reads no path. Use `wavelease "
            "mcp extraction`, which sends the file, or post that to /api/v1/documents.",
        )
    else:
        document = scope.source(wanted.graph or wanted.name).document
    same = (Source.document_id == document.id) | (Source.id == (known.id if known else 0))
    levels = session.scalars(select(Entry.level).join(Source.hub).where(same))
    if set(levels) - {Level.UNCLASSIFIED}:
        raise wrong_state(f"{wanted.name} is classified, so no agent may read it.")
    return document


def _hub(scope: Scope, request: ExtractionRequest, wanted: SourceRequest, its: Document) -> Entry:
    authors = ", ".join(wanted.authors) if isinstance(wanted.authors, list) else wanted.authors
    size = counted(its.pages, "page") if its.pages else counted(its.characters, "character")
    facts = {"Source": wanted.name, "Authors": authors, "Year": wanted.year, "Venue": wanted.venue}
    facts |= {"DOI": wanted.doi, "Type": wanted.doc_type, "Size": size, "SHA-256": its.digest}
    title, body = (
        wanted.title or wanted.name,
        "\n".join(f"- {k}: {v}" for k, v in facts.items() if v),
    )
    if not request.hub_per_source:
        title, body = f"Sources of {request.project}", ""
    return entries.new(
        scope.session, scope.principal, Content(kind=Kind.SOURCE, title=title, body=body)
    )
