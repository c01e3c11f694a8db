"""What a coordinating agent saves, so that it can go on after its context is gone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import Select, select

from coordinator.access.principal import Capability, Principal
from coordinator.access.tokens import holder
from coordinator.engine.core.backend import Backend
from coordinator.store.database import clock, insert_if_absent
from coordinator.store.tables import CoordinatorState
from wavelease.api.logged_values import Line, Metadata, Nested, Passage, Passages
from wavelease.api.wire import Request
from wavelease.errors import Code, WaveleaseError

_MOST_BYTES = 2 * 2**20


class Workspace(Nested):
    name: Line | None = None
    status: Literal["idle", "working", "done", "failed", "paused"] | None = None
    last_task: Passage | None = None
    pending: Passages | None = None
    session_id: Line | None = None
    last_updated: Line | None = None


class Update(Request):
    workspaces: dict[Line, Workspace] = Field({}, max_length=1_000)
    pending_tasks: Passages | None = None
    decisions: Passages = []
    notes: Passage | None = None


class Snapshot(Request):
    summary: Passage
    key_decisions: Passages = []
    workspace_states: Metadata | None = None
    pending_work: Passages = []


class State(Update):
    workspaces: dict[Line, Workspace] = {}
    decisions: list[Passage] = []
    snapshots: list[tuple[datetime, Snapshot]] = []


@dataclass(frozen=True)
class Saved:
    session_id: str
    at: datetime
    state: State
    started: datetime


def save(backend: Backend, principal: Principal, name: str, update: Update) -> State:
    """Workspaces merge field by field, and decisions add up. The rest is replaced, if given."""
    with _changing(backend, principal, name) as (state, _):
        for id_, new in update.workspaces.items():
            state.workspaces[id_] = state.workspaces.get(id_, new).model_copy(update=_given(new))
        state.decisions = list(dict.fromkeys(state.decisions + update.decisions))
        state.notes = state.notes if update.notes is None else update.notes
        if update.pending_tasks is not None:
            state.pending_tasks = update.pending_tasks
    return state


def compact(backend: Backend, principal: Principal, name: str, snapshot: Snapshot) -> State:
    with _changing(backend, principal, name) as (state, now):
        state.snapshots.append((now, snapshot))
    return state


def latest(backend: Backend, principal: Principal, name: str | None, limit: int) -> list[Saved]:
    query = _own(principal).order_by(CoordinatorState.saved_at.desc()).limit(limit)
    with backend.database.read() as session:
        rows = session.scalars(query.filter_by(name=name) if name else query)
        return [
            Saved(r.name, r.saved_at, State.model_validate(r.state), r.started_at or r.saved_at)
            for r in rows
        ]


@contextmanager
def _changing(
    backend: Backend, principal: Principal, name: str
) -> Iterator[tuple[State, datetime]]:
    """Under its row's lock, so that two calls at once both count."""
    query = _own(principal).filter_by(name=name).with_for_update()
    key = {"tenant": principal.tenant, "keeper": holder(principal), "name": name}
    with backend.database.write() as session:
        now = clock(session)
        insert_if_absent(session, CoordinatorState, **key, state={}, saved_at=now, started_at=now)
        row = session.scalars(query).one()
        state, row.saved_at = State.model_validate(row.state), now
        yield state, row.saved_at
        if len(state.model_dump_json()) > _MOST_BYTES:
            message = f"The state of {name} would be over 2 MB. Go on under a new session_id."
            raise WaveleaseError(Code.TOO_LARGE, message)
        row.state = state.model_dump(mode="json", exclude_none=True)


def _own(principal: Principal) -> Select[CoordinatorState]:
    principal.require(Capability.LEARN)
    return select(CoordinatorState).filter_by(tenant=principal.tenant, keeper=holder(principal))


def _given(model: BaseModel) -> dict[str, object]:
    return {name: value for name, value in model if value is not None}
