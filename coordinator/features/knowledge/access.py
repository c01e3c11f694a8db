"""Which entries a caller sees. Every read of the knowledge base goes through here."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Select, and_, false, or_, select
from sqlalchemy.orm import Session, object_session

from coordinator.access import clearance, locating
from coordinator.access.principal import ATTEMPT, Capability, Principal
from coordinator.access.tokens import holder
from coordinator.engine.core.backend import Backend
from coordinator.features.telemetry.subjects import place_of
from coordinator.store.tables import Attempt, Entry, Product
from wavelease.api import knowledge as view
from wavelease.base.levels import Level
from wavelease.errors import Code, WaveleaseError


@dataclass(frozen=True)
class Reader:
    principal: Principal
    repository: str | None
    """If it is set, only what holds there is seen."""
    private: bool = True
    """Whether the principal's own preferences are."""
    level: Level = Level.UNCLASSIFIED
    """For an attempt, that of its run, and so of what it writes and asks. It reads none of it."""

    def sees(self, session: Session) -> ColumnElement[bool]:
        principal = self.principal
        own = Entry.private_to == holder(principal) if self.private else false()
        allowed = and_(Entry.tenant == principal.tenant, or_(Entry.private_to.is_(None), own))
        allowed &= Entry.level.in_(principal.clearance.and_below)
        if self.repository is None:
            return allowed
        products = products_of(session, principal.tenant, self.repository)
        everywhere = and_(Entry.repository.is_(None), Entry.product.is_(None))
        return allowed & or_(
            Entry.repository == self.repository, Entry.product.in_(products), everywhere
        )

    def entries(self, session: Session) -> Select[Entry]:
        return select(Entry).where(self.sees(session))

    def find(self, session: Session, entry_id: int, to_change: bool = False) -> Entry:
        query = self.entries(session).where(Entry.id == entry_id)
        if entry := session.scalar(query.with_for_update() if to_change else query):
            return entry
        level = select(Entry.level).filter_by(tenant=self.principal.tenant, id=entry_id)
        what = f"entry {entry_id} of the knowledge base"
        clearance.note(
            session, self.principal, session.scalar(level) or Level.UNCLASSIFIED, what, masked=True
        )
        message = f"There is no entry {entry_id}. `wavelease kb list` shows them."
        raise WaveleaseError(Code.NOT_FOUND, message)


def reader(backend: Backend, principal: Principal, repo: str | None = None) -> Reader:
    """An attempt is always in its run's repository."""
    principal.require(Capability.LEARN)
    if principal.kind != ATTEMPT:
        return Reader(principal, locating.identity(backend, repo) if repo else None)
    with backend.database.read() as session:
        run = session.get_one(Attempt, principal.name).task.run
        return Reader(principal, place_of(run), private=False, level=clearance.level_of(run))


def note(session: Session, reader: Principal, entry_id: int, level: Level) -> None:
    clearance.note(session, reader, level, f"entry {entry_id} of the knowledge base", masked=False)


def products_of(session: Session, tenant: str, repository: str) -> list[str]:
    found = session.scalars(select(Product).filter_by(tenant=tenant))
    return [product.name for product in found if repository in product.repositories]


def shown(entry: Entry, to: Principal) -> view.Entry:
    session = object_session(entry)
    assert session is not None
    note(session, to, entry.id, entry.level)
    columns = {name: getattr(entry, name) for name in view.Entry.model_fields if name != "entry_id"}
    return view.Entry(entry_id=entry.id, **columns)
