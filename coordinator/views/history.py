"""Lists and searches runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import ColumnElement, exists, func, or_, select, tuple_

from coordinator.access import clearance
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.queries import find_to_mask
from coordinator.features.status.summaries import summarise
from coordinator.paging import Window
from coordinator.store.database import clock
from coordinator.store.tables import Label, Run
from wavelease.api.report import Page, RunStatus, RunSummary
from wavelease.base.durations import parse_duration


@dataclass(frozen=True)
class Search:
    """A run must meet every part that is given."""

    statuses: Sequence[RunStatus] = ()
    words: str = ""
    """Each is somewhere in its id, goal, repository, branch or labels."""
    repository: str = ""
    label: str = ""
    """`name` or `name=value`."""
    initiative: str | None = None
    consults: bool = True
    prefix: str | None = None
    """How its id begins."""
    since: str | None = None
    """It was submitted no longer ago than this."""

    def conditions(self) -> Iterator[ColumnElement[bool]]:
        if self.statuses:
            yield Run.status.in_(self.statuses)
        for word in self.words.casefold().split():
            yield Run.words.contains(word, autoescape=True)
        if self.repository:
            yield Run.repository == self.repository
        if self.prefix:
            yield func.substr(Run.run_id, 1, len(self.prefix)) == self.prefix
        if not self.consults:
            yield ~Run.is_consult
        if self.initiative:
            yield Run.initiative.has(name=self.initiative)
        if label := self.label.strip():
            matches = or_(Label.name == label, Label.name + "=" + Label.value == label)
            yield exists().where(Label.run_key == Run.key, matches)


def list_runs(
    backend: Backend, principal: Principal, search: Search, window: Window
) -> Page[RunSummary]:
    """Newest first."""
    principal.require(Capability.READ_SUMMARIES)
    query = select(Run).where(Run.tenant == principal.tenant, *search.conditions())
    if search.words.strip() or search.label.strip():
        query = query.where(clearance.searchable(principal))
    with backend.database.read() as session:
        if search.since:
            first = clock(session) - timedelta(seconds=parse_duration(search.since))
            query = query.where(Run.created_at >= first)
        if window.after is not None:
            last = find_to_mask(session, principal, window.after)
            query = query.where(tuple_(Run.created_at, Run.key) < (last.created_at, last.key))
        query = query.order_by(Run.created_at.desc(), Run.key.desc()).limit(window.probe)
        return window.page(
            session.scalars(query).all(),
            lambda run: run.run_id,
            lambda runs: [summarise(backend, session, run, principal) for run in runs],
        )


def list_repositories(backend: Backend, principal: Principal) -> list[str]:
    principal.require(Capability.READ_SUMMARIES)
    query = select(Run.repository).filter_by(tenant=principal.tenant).distinct()
    with backend.database.read() as session:
        return sorted(filter(None, session.scalars(query)))
