"""Stores and reads what `wavelease compare` found."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.telemetry import records, subjects
from coordinator.features.telemetry.subjects import Subject
from coordinator.store.tables import File
from wavelease.api.telemetry import Comparison, Severity
from wavelease.errors import Code, WaveleaseError


def add(backend: Backend, principal: Principal, session_id: str, one: Comparison) -> Comparison:
    with subjects.writing(backend, principal, session_id) as (session, subject):
        named = {one.before, one.after, one.difference} - {None}
        images = select(File.id).where(File.session == subject.key, File.thumbnail.is_not(None))
        if lacking := named - set(session.scalars(images.where(File.id.in_(named)))):
            message = f"Session {session_id} has no image {lacking.pop()}. Upload it first."
            raise WaveleaseError(Code.NOT_FOUND, message)
        records.append(session, subject, one)
    return one


def results(backend: Backend, principal: Principal, session_id: str) -> list[Comparison]:
    with backend.database.read() as session:
        return of(session, subjects.find(session, principal, session_id))


def of(session: Session, subject: Subject) -> list[Comparison]:
    """The latest of each name, the worst first."""
    latest = {one.body.name: one.body for one in records.read(session, subject, Comparison, None)}
    order = list(Severity)
    return sorted(latest.values(), key=lambda c: (order.index(c.severity), -c.percent_different))
