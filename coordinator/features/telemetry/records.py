"""Appends to a session, and reads back what was appended."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.telemetry import bodies, subjects
from coordinator.features.telemetry.subjects import Subject
from coordinator.store.database import clock
from coordinator.store.tables import LoggedSession, Record
from wavelease.api.telemetry import Comparison
from wavelease.errors import Code, WaveleaseError, invalid

B = TypeVar("B", bound=BaseModel)

KINDS: dict[type[BaseModel], str] = {
    bodies.Event: "event",
    bodies.Iteration: "iteration",
    bodies.LoggedStep: "step",
    bodies.Walkthrough: "walkthrough",
    bodies.Action: "action",
    Comparison: "comparison",
}
MOST_SHOWN = 1_000


@dataclass(frozen=True)
class Recorded(Generic[B]):
    id: int | None
    """None for what is read from a run."""
    at: datetime
    body: B


def log_event(backend: Backend, principal: Principal, session_id: str, event: bodies.Event) -> int:
    """An attempt's tokens are metered already, so only a logged session counts these."""
    with subjects.writing(backend, principal, session_id) as (session, subject):
        if isinstance(row := subject.row, LoggedSession):
            row.input_tokens += event.input_tokens
            row.output_tokens += event.output_tokens
            row.tokens += max(event.tokens_used, event.input_tokens + event.output_tokens)
        return append(session, subject, event)


def log(backend: Backend, principal: Principal, session_id: str, body: BaseModel) -> int:
    with subjects.writing(backend, principal, session_id) as (session, subject):
        return append(session, subject, body)


def create_plan(
    backend: Backend, principal: Principal, session_id: str, steps: Sequence[bodies.PlannedStep]
) -> list[int]:
    """A second call adds to the plan, and its steps replace those of the same number."""
    if len({step.step_number for step in steps}) < len(steps):
        raise invalid("Two steps have the same step_number.")
    with subjects.writing(backend, principal, session_id) as (session, subject):
        return [
            append(session, subject, bodies.LoggedStep(**dict(s), status="pending")) for s in steps
        ]


def update_step(backend: Backend, principal: Principal, step_id: int, to: bodies.Progress) -> None:
    with changing(backend, principal, bodies.LoggedStep, step_id) as (_, _, step):
        step.body = step.body | to.model_dump(mode="json", exclude_none=True)


@contextmanager
def changing(
    backend: Backend, principal: Principal, kind: type[BaseModel], id_: int
) -> Iterator[tuple[Session, Subject, Record]]:
    principal.require(Capability.LEARN)
    query = select(Record).filter_by(tenant=principal.tenant, kind=KINDS[kind], id=id_)
    with backend.database.read() as session:
        key = session.scalar(query.with_only_columns(Record.session))
        if key is None or not subjects.by_key(session, principal, key):
            raise WaveleaseError(Code.NOT_FOUND, f"There is no {KINDS[kind]} {id_}.")
    with subjects.writing(backend, principal, key) as (session, subject):
        yield session, subject, session.scalars(query.with_for_update()).one()


def append(session: Session, subject: Subject, body: BaseModel) -> int:
    record = Record(**subject.columns, at=clock(session), kind=KINDS[type(body)])
    record.body = body.model_dump(mode="json", exclude_defaults=True)
    session.add(record)
    session.flush()
    return record.id


def read(
    session: Session, subject: Subject, kind: type[B], most: int | None = MOST_SHOWN
) -> list[Recorded[B]]:
    """The latest, oldest first."""
    query = select(Record).filter_by(session=subject.key, kind=KINDS[kind])
    found = session.scalars(query.order_by(Record.id.desc()).limit(most)).all()
    return [Recorded(one.id, one.at, kind.model_validate(one.body)) for one in reversed(found)]
