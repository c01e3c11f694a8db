"""The files in an attempt's checkout. Only its worker can read those, so it sends them."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access.loaders import find_attempt
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.telemetry import subjects
from coordinator.features.telemetry.files import contents, records
from coordinator.store.tables import Attempt, File
from wavelease.api import telemetry as view
from wavelease.base import paths
from wavelease.errors import invalid


def want(backend: Backend, principal: Principal, upload: view.Upload, about: records.About) -> int:
    """An agent asks for a file to be kept. Returns the id that it will have."""
    principal.require(Capability.OWN_ATTEMPT)
    try:
        upload = upload.model_copy(update={"name": "/".join(paths.segments(upload.name))})
    except ValueError as error:
        raise invalid(f"file_path: {error}") from None
    with subjects.writing(backend, principal, principal.name) as (session, subject):
        if session.get_one(Attempt, principal.name).task.harness is None:
            message = "A command names its files under `artifacts`, in the plan."
            raise invalid(message)
        known = _named(session, subject.key, upload.name)
        return (known or records.new(session, subject, upload, about)).id


def wanted(backend: Backend, principal: Principal, attempt_id: str) -> view.Wanted:
    with backend.database.read() as session:
        query = select(File.name).filter_by(session=find_attempt(session, principal, attempt_id).id)
        return view.Wanted(paths=list(session.scalars(query.filter_by(digest=None))))


def receive(
    backend: Backend, principal: Principal, attempt_id: str, upload: view.Upload
) -> view.File:
    """Safe to repeat."""
    with backend.database.read() as session:
        find_attempt(session, principal, attempt_id)
    kept = contents.keep(backend, principal.tenant, upload.name, upload.content, False)
    with backend.database.write() as session:
        subject = subjects.of_attempt(find_attempt(session, principal, attempt_id))
        file = _named(session, attempt_id, upload.name)
        if file is None or file.digest not in (None, kept.digest):
            file = records.new(session, subject, upload, records.About())
        records.fill(file, kept)
        return records.of(file)


def _named(session: Session, attempt_id: str, name: str) -> File | None:
    query = select(File).filter_by(session=attempt_id, name=name)
    return session.scalar(query.order_by(File.id.desc()).limit(1))
