"""Adds files to sessions, lists them, and hands them out."""

from dataclasses import dataclass, field

from pydantic import JsonValue
from sqlalchemy import Select, select
from sqlalchemy.orm import Session, joinedload

from coordinator.access.loaders import find_task, reading_run
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.telemetry import subjects
from coordinator.features.telemetry.files import contents
from coordinator.features.telemetry.subjects import Subject
from coordinator.paging import Window
from coordinator.store.database import clock
from coordinator.store.tables import Attempt, File, Record
from wavelease.api import telemetry as view
from wavelease.api.report import Page
from wavelease.errors import Code, WaveleaseError

SCREENSHOT = "screenshot"


@dataclass(frozen=True)
class About:
    record_id: int | None = None
    details: dict[str, JsonValue] = field(default_factory=dict)
    must_be_image: bool = False


@dataclass(frozen=True)
class Download:
    name: str
    media_type: str
    content: bytes


def add(
    backend: Backend,
    principal: Principal,
    session_id: str,
    upload: view.Upload,
    about: About | None = None,
) -> view.File:
    about = about or About()
    with backend.database.read() as session:
        subject = subjects.writable(session, principal, session_id)
        if about.record_id is not None:
            query = select(Record.id).filter_by(session=subject.key, id=about.record_id)
            if session.scalar(query) is None:
                message = f"Session {session_id} has no event or action {about.record_id}."
                raise WaveleaseError(Code.NOT_FOUND, message)
    kept = contents.keep(
        backend, principal.tenant, upload.name, upload.content, about.must_be_image
    )
    with subjects.writing(backend, principal, session_id) as (session, subject):
        file = new(session, subject, upload, about)
        fill(file, kept)
        return of(file)


def new(session: Session, subject: Subject, upload: view.Upload, about: About) -> File:
    file = File(
        **subject.columns,
        at=clock(session),
        attempt_id=subject.attempt_id,
        record_id=about.record_id,
        name=upload.name,
        artifact_type=upload.artifact_type,
        description=upload.description,
        details=about.details,
    )
    session.add(file)
    session.flush()
    return file


def fill(file: File, kept: contents.Kept) -> None:
    file.digest, file.thumbnail = kept.digest, kept.thumbnail
    file.size, file.media_type = kept.size, kept.media_type


def of_run(
    backend: Backend, principal: Principal, run_id: str, alias: str | None, window: Window
) -> Page[view.File]:
    with reading_run(backend, principal, run_id, content=True) as (session, run):
        query = stored().where(File.run_key == run.key, File.id > window.after_number)
        if alias is not None:
            query = query.where(File.attempt.has(task_id=find_task(session, run, alias).id))
        rows = session.scalars(query.limit(window.probe)).all()
        return window.page(rows, lambda file: file.id, lambda files: list(map(of, files)))


def download(backend: Backend, principal: Principal, file_id: int, thumbnail: bool) -> Download:
    principal.require(Capability.LEARN)
    with backend.database.read() as session:
        file = session.scalar(stored().where(File.tenant == principal.tenant, File.id == file_id))
        if file is None or not subjects.by_key(session, principal, file.session):
            raise WaveleaseError(Code.NOT_FOUND, f"There is no file {file_id}.")
    digest = file.thumbnail if thumbnail else file.digest
    if digest is None:
        raise WaveleaseError(Code.NOT_FOUND, f"File {file_id} is no image, so has no thumbnail.")
    if (content := backend.storage.get(principal.tenant, digest)) is None:
        message = f"The content of file {file_id} is not in the storage that WAVELEASE_FILES names."
        raise WaveleaseError(Code.NOT_FOUND, message)
    return Download(file.name, "image/png" if thumbnail else str(file.media_type), content)


def stored() -> Select[File]:
    with_task = joinedload(File.attempt).joinedload(Attempt.task)
    return select(File).where(File.digest.is_not(None)).options(with_task).order_by(File.id)


def of(file: File) -> view.File:
    return view.File(
        file_id=file.id,
        name=file.name,
        artifact_type=file.artifact_type,
        description=file.description,
        size=file.size,
        sha256=file.digest or "",
        is_image=file.thumbnail is not None,
        task=file.attempt.task.alias if file.attempt else None,
        attempt=file.attempt.number if file.attempt else None,
        created_at=file.at,
    )
