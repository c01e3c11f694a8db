"""Which sources and notes a caller may work on: for an attempt, only those of its run's project."""

from dataclasses import dataclass

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from coordinator.access.principal import ATTEMPT, Capability, Principal
from coordinator.features.knowledge import access
from coordinator.store.tables import Attempt, Entry
from coordinator.store.tables.extraction import Claim, Extraction, Membership, Source, Spine
from wavelease.api.knowledge import Standing
from wavelease.base.text import headline, listed
from wavelease.errors import Code, WaveleaseError


@dataclass(frozen=True)
class Scope:
    session: Session
    principal: Principal
    extraction: Extraction | None
    """An attempt's own."""

    @property
    def reader(self) -> access.Reader:
        return access.Reader(self.principal, None, private=False)

    def sources(self, project: str | None = None) -> Select[Source]:
        query = select(Source).join(Source.hub).where(self.reader.sees(self.session))
        for name in {project, self.extraction and self.extraction.project} - {None}:
            query = query.where(Source.id.in_(select(Membership.source_id).filter_by(project=name)))
        return query.order_by(Source.id)

    def source(self, name: str, project: str | None = None) -> Source:
        if found := self.session.scalar(self.sources(project).where(Source.name == name)):
            access.note(self.session, self.principal, found.hub_id, found.hub.level)
            return found
        known = self.session.scalars(self.sources(project).with_only_columns(Source.name).limit(50))
        message = f"There is no source {headline(name)!r}; there are {listed(known, 20) or 'none'}."
        raise WaveleaseError(Code.NOT_FOUND, message)

    def has_project(self, name: str) -> bool:
        is_allowed = self.extraction is None or self.extraction.project == name
        return is_allowed and self.session.scalar(self.sources(name).limit(1)) is not None

    def project(self, name: str, only: list[str] | None = None) -> list[Source]:
        if not self.has_project(name):
            raise WaveleaseError(Code.NOT_FOUND, f"There is no project {headline(name)!r}.")
        if only:
            return [self.source(one, name) for one in dict.fromkeys(only)]
        return list(self.session.scalars(self.sources(name)))

    def claims(self, sources: list[Source]) -> Select[Claim]:
        """Those that stand."""
        stands = Claim.entry.has(standing=Standing.ACTIVE)
        return select(Claim).where(Claim.source_id.in_(one.id for one in sources), stands)

    def spines(self, project: str) -> list[Spine]:
        """The first is the project's default."""
        query = select(Spine).filter_by(project=project).join(Entry, Entry.id == Spine.apex_id)
        return list(
            self.session.scalars(query.where(self.reader.sees(self.session)).order_by(Entry.id))
        )

    def note(self, note_id: int, to_change: bool = False) -> Entry:
        entry = self.reader.find(self.session, note_id, to_change)
        if self.extraction and not self._is_of(self.extraction.project, entry):
            raise WaveleaseError(Code.NOT_FOUND, f"The project has no note {note_id}.")
        return entry

    def _is_of(self, project: str, entry: Entry) -> bool:
        whole = entry.part_of or entry.id
        return (
            entry.category == synthesis_of(project)
            or self.session.scalar(self.sources().where(Source.hub_id == whole).limit(1))
            is not None
            or any(spine.apex_id == whole for spine in self.spines(project))
        )


def of(session: Session, principal: Principal, to_write: bool = False) -> Scope:
    principal.require(Capability.LEARN)
    if principal.kind != ATTEMPT:
        if to_write:
            principal.require(Capability.SUBMIT)
        return Scope(session, principal, None)
    its = session.get(Extraction, session.get_one(Attempt, principal.name).task.run_key)
    if its is None:
        detail = {"scope": "capability", "required": "an extraction's attempt"}
        raise WaveleaseError(Code.FORBIDDEN, "This task is not part of an extraction.", detail)
    return Scope(session, principal, its)


def synthesis_of(project: str) -> str:
    """The category of its pages."""
    return f"synthesis of {project}"
