"""Lists and searches runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import ColumnElement, func, select, tuple_

from coordinator.access import clearance
from coordinator.access.loaders import find_to_mask
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.status.summaries import summarise
from coordinator.paging import Window
from coordinator.store.database import clock
from coordinator.store.tables import Run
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

    by_end: bool = False
    """Order them by their end, and not by their submission."""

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
        if label := self.label.strip().casefold():
            line = f"\n{label}\n" if "=" in label else f"\n{label}="
            yield (Run.words + "\n").contains(line, autoescape=True)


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
        moment = Run.ended_at if search.by_end else Run.created_at
        if window.after is not None:
            last = find_to_mask(session, principal, window.after)
            query = query.where(tuple_(moment, Run.key) < (getattr(last, moment.key), last.key))
        query = query.order_by(moment.desc(), Run.key.desc()).limit(window.probe)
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


def recent_places(backend: Backend, principal: Principal) -> list[str]:
    """The repositories of the latest runs, as their plans named them. The caller's come first."""
    principal.require(Capability.READ_SUMMARIES)
    query = select(Run.submitted_by, Run.source).filter_by(tenant=principal.tenant)
    with backend.database.read() as session:
        latest = session.execute(query.order_by(Run.created_at.desc()).limit(50)).all()
    sources = (source for by, source in sorted(latest, key=lambda r: r[0] != principal.actor))
    return list(dict.fromkeys(one.working_tree or one.location for one in sources if one))
