"""What all of a tenant's scopes share: its limits, its month and its providers."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from functools import cached_property

from sqlalchemy import and_, bindparam, case, func, select
from sqlalchemy.orm import Session

from coordinator.access.tenants import lock_tenant
from coordinator.engine.core import fleet
from coordinator.engine.rules import accounts
from coordinator.engine.rules.effects import Drawn
from coordinator.engine.rules.providers import Providers, provider_of
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.store.database import insert_or_update
from coordinator.store.statements import one_of
from coordinator.store.tables import Attempt, CoolDown, Month, Run, Task, Tenant
from wavelease.api.directing import Limits
from wavelease.base.money import to_micro

NO_LIMITS = Limits()
_THIS_MONTH = and_(Month.tenant == bindparam("tenant"), Month.month == bindparam("month"))
# In one statement, as another scope may meanwhile turn what it holds into spend.
_MONTH = select(
    select(Month.spent_usd).where(_THIS_MONTH).scalar_subquery(),
    select(Month.extended_usd).where(_THIS_MONTH).scalar_subquery(),
    func.sum(Run.held_usd),
    func.sum(Run.running),
).where(Run.tenant == bindparam("tenant"), one_of(Run.status, OPEN_RUN), Run.running > 0)


class TenantFacts:
    """Each is read at most once in a transaction, and only where a limit calls for it."""

    def __init__(
        self, session: Session, name: str, limits: Limits | None, now: datetime, drawn: Drawn | None
    ) -> None:
        """With no `drawn`, this only looks, and so takes no lock."""
        self.name = name
        self.limits = limits or NO_LIMITS
        self.now = now
        self.session = session
        self.without_a_line: set[str] = set()
        """Ceilings for which nobody was found to wait."""
        self._needs_lock = drawn is not None
        self._drawn = drawn or Drawn()

    @classmethod
    def look(cls, session: Session, name: str, now: datetime) -> "TenantFacts":
        return cls(session, name, session.get_one(Tenant, name).limits, now, None)

    def lock(self) -> None:
        if self._needs_lock:
            lock_tenant(self.session, self.name)
            self._needs_lock = False

    @cached_property
    def month(self) -> accounts.Month | None:
        if not self.limits.monthly_usd:
            return None
        self.lock()
        row = self.session.execute(_MONTH, {"tenant": self.name, "month": month_of(self.now)}).one()
        spent, extended, held, running = (int(figure or 0) for figure in row)
        limit, drawn = to_micro(self.limits.monthly_usd) + extended, self._drawn
        return accounts.Month(limit, spent, held - drawn.held_usd, running - drawn.attempts, drawn)

    def running(self, ceiling: str) -> int:
        return self._running_before[ceiling] + self._drawn.by_ceiling[ceiling]

    def providers_for(self, task: Task) -> Providers:
        if task.choice is not None:
            return Providers(self._cooling, self.served)
        return Providers(self._cooling) if provider_of(task) else Providers()

    @cached_property
    def served(self) -> list[str]:
        """The lanes that have a worker."""
        return list(+fleet.slots_by_queue(self.session, self.name, self.now))

    def extend_month(self, micro_usd: int) -> None:
        self.lock()
        self._add_to_month(0, micro_usd)
        self.__dict__.pop("month", None)

    def save(self, cool_downs: Mapping[str, datetime]) -> None:
        """Late in a transaction, as all of the tenant's scopes wait for these rows."""
        for provider, until in sorted(cool_downs.items()):
            new = {"tenant": self.name, "provider": provider, "until": until}
            later = case((CoolDown.until > until, CoolDown.until), else_=until)
            insert_or_update(self.session, CoolDown, new, {"until": later})
        if self._drawn.spent_usd:
            self._add_to_month(self._drawn.spent_usd, 0)

    @cached_property
    def _cooling(self) -> dict[str, datetime]:
        query = select(CoolDown.provider, CoolDown.until).filter_by(tenant=self.name)
        return dict(self.session.execute(query.where(CoolDown.until > self.now)).all())

    @cached_property
    def _running_before(self) -> Counter[str]:
        self.lock()
        live = select(Attempt.ceilings).where(Attempt.deadline.is_not(None))
        rows = self.session.scalars(live.filter_by(tenant=self.name))
        running = Counter(key for keys in rows for key in keys)
        running.subtract(self._drawn.by_ceiling)
        return running

    def _add_to_month(self, spent: int, extended: int) -> None:
        total = Month.spent_usd + spent
        new = {"tenant": self.name, "month": month_of(self.now), "spent_usd": max(spent, 0)}
        later = {
            "spent_usd": case((total > 0, total), else_=0),
            "extended_usd": Month.extended_usd + extended,
        }
        insert_or_update(self.session, Month, new | {"extended_usd": extended}, later)


def month_of(when: datetime) -> str:
    return f"{when:%Y-%m}"
