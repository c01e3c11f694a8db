"""Stores a file's text once, by the file's hash, and reads stretches of it."""

import hashlib
import json
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Any

from sqlalchemy import delete, exists, func, insert, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.extraction import programs
from coordinator.store.database import clock
from coordinator.store.tables.extraction import Document, Piece, Source
from wavelease.api import extraction as view
from wavelease.base.text import headline, storable

_UNUSED_FOR = timedelta(days=1)


def store(backend: Backend, principal: Principal, name: str, file: Path) -> view.Document:
    """The file is alone in a folder that the caller removes."""
    principal.require(Capability.SUBMIT)
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    its = select(Document).filter_by(tenant=principal.tenant, digest=digest)
    with backend.database.write() as session:
        if known := session.scalar(its):
            known.stored_at = clock(session)
        old = Document.stored_at < clock(session) - _UNUSED_FOR
        unused = old & ~exists().where(Source.document_id == Document.id)
        session.execute(delete(Document).filter_by(tenant=principal.tenant).where(unused))
    if known is None:
        lines = file.with_name("text")
        programs.run("reading", headline(storable(name), 300), file, _kind_of(name, file), lines)
        # An error means that the same content has come twice at once.
        with suppress(IntegrityError), backend.database.write() as session:
            _insert(session, principal.tenant, digest, lines)
    with backend.database.read() as session:
        found = session.scalars(its).one()
        return view.Document.model_validate(vars(found) | {"content_hash": digest})


def text(session: Session, document: Document, start: int, stop: int) -> str:
    first = _piece_at(session, document, start).start
    query = select(Piece.text).filter_by(document_id=document.id).order_by(Piece.start)
    pieces = session.scalars(query.where(Piece.start >= first, Piece.start < stop))
    return "".join(pieces)[start - first : stop - first]


def lines(session: Session, document: Document) -> Iterator[str]:
    query = select(Piece.text).filter_by(document_id=document.id).order_by(Piece.start)
    begun = list[str]()
    for piece in session.scalars(query.execution_options(yield_per=50)):
        *ended, rest = piece.split("\n")
        for line in ended:
            yield "".join([*begun, line, "\n"])
            begun.clear()
        begun.append(rest)
    yield "".join(begun)


def page_at(session: Session, document: Document, position: int) -> int | None:
    return _piece_at(session, document, position).page


def start_of_page(session: Session, document: Document, page: int) -> int:
    query = select(func.min(Piece.start)).filter_by(document_id=document.id)
    found = session.scalar(query.where(Piece.page >= page))
    return document.characters if found is None else found


def _piece_at(session: Session, document: Document, position: int) -> Piece:
    query = select(Piece).filter_by(document_id=document.id).where(Piece.start <= position)
    return session.scalars(query.order_by(Piece.start.desc()).limit(1)).one()


def _kind_of(name: str, file: Path) -> str:
    with file.open("rb") as stream:
        begins = stream.read(100).lstrip().lower()
    if name.lower().endswith(".pdf") or begins.startswith(b"%pdf-"):
        return "pdf"
    is_html = name.lower().endswith((".html", ".htm", ".xhtml"))
    return "html" if is_html or begins.startswith((b"<!doctype html", b"<html")) else "text"


def _insert(session: Session, tenant: str, digest: str, file: Path) -> None:
    with file.open() as stream:
        facts = json.loads(deque(stream, maxlen=1)[0])
        session.add(
            row := Document(tenant=tenant, digest=digest, stored_at=clock(session), **facts)
        )
        session.flush()
        stream.seek(0)

        def pieces(start: int = 0) -> Iterator[dict[str, Any]]:
            for page, words in (json.loads(line) for line in stream if line[0] == "["):
                place = {"tenant": tenant, "document_id": row.id, "start": start}
                yield place | {"page": row.pages and page, "text": words}
                start += len(words)

        all_ = pieces()
        while some := list(islice(all_, 200)):
            session.execute(insert(Piece), some)
