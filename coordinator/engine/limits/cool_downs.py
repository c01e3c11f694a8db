"""When a provider tells one task to try later, every task that calls it waits."""

from datetime import datetime

from sqlalchemy import select, update

from coordinator.engine.core.change import Change
from coordinator.store.database import insert_if_absent
from coordinator.store.tables import CoolDown, Task


def begin(change: Change, task: Task, provider: str | None, until: datetime) -> None:
    """It is never shortened."""
    if provider:
        which = {"tenant": task.tenant, "provider": provider}
        insert_if_absent(change.session, CoolDown, **which, until=until)
        shorter = update(CoolDown).filter_by(**which).where(CoolDown.until < until)
        change.session.execute(shorter.values(until=until))
        change.record(task.run, "provider.cooling", in_words(provider, until), task)


def until(change: Change, provider: str | None) -> datetime | None:
    if provider is None:
        return None
    query = select(CoolDown.until).filter_by(tenant=change.scope.tenant, provider=provider)
    return change.session.scalar(query.where(CoolDown.until > change.now))


def in_words(provider: str | None, until: datetime) -> str:
    return f"{provider} cools down until {until:%Y-%m-%d %H:%M:%S} UTC"
