"""An initiative as one JSON document, with all of it that the caller may see."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.assignments import threads
from coordinator.features.initiatives import backlog_editing, members, summaries
from coordinator.features.knowledge import access, queries
from coordinator.paging import MAX_PAGE, Window
from coordinator.store.database import clock
from coordinator.store.tables import Entry
from coordinator.views import history, reports
from wavelease.api.program import Snapshot
from wavelease.api.report import Page

T = TypeVar("T")


def export(backend: Backend, principal: Principal, name: str) -> Snapshot:
    principal.require(Capability.READ_SUMMARIES)
    who, taught = (backend, principal), list[int]()
    with backend.database.read() as session:
        key, now = members.find(session, principal, name).key, clock(session)
        if principal.can(Capability.LEARN):
            its = access.Reader(principal, None, private=False).entries(session)
            its = its.where(Entry.initiative_key == key).order_by(Entry.id)
            taught = [entry.id for entry in session.scalars(its)]
    runs = _every(partial(history.list_runs, *who, history.Search(initiative=name)))
    return Snapshot(
        exported_at=now,
        initiative=summaries.summary(*who, name),
        events=_every(partial(summaries.list_events, *who, name)),
        runs=[reports.report(*who, run.run_id) for run in reversed(runs)],
        backlog=_every(partial(backlog_editing.list_tasks, *who, name, True)),
        comments=_every(partial(threads.list_comments, *who, name, None)),
        knowledge=[queries.get(*who, id_) for id_ in taught],
    )


def _every(read: Callable[[Window], Page[T]]) -> list[T]:
    found = (page := read(Window(limit=MAX_PAGE))).items
    while page.next:
        found += (page := read(Window(page.next, MAX_PAGE))).items
    return found
