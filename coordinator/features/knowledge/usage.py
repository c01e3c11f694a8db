"""How the knowledge base has been used, as far as the caller may see."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta

from sqlalchemy import ColumnElement, exists, func, or_, select
from sqlalchemy.orm import Session

from coordinator.access import clearance
from coordinator.access.principal import ATTEMPT, Principal
from coordinator.access.tokens import holder
from coordinator.engine.core.backend import Backend
from coordinator.features.knowledge import access
from coordinator.features.knowledge.access import Reader
from coordinator.store.database import clock, is_sqlite
from coordinator.store.tables import Attempt, Citation, Entry, LoggedSession, Read
from wavelease.api import knowledge as view
from wavelease.api.knowledge import Kind, Standing

_TOP = 20


def usage(backend: Backend, principal: Principal, days: view.Days) -> view.Usage:
    """In whole days of UTC, of which today is the last."""
    reader = access.reader(backend, principal)
    with backend.database.read() as session:
        first = clock(session).astimezone(UTC).date() - timedelta(days=days - 1)
        since = datetime.combine(first, time(), UTC)
        reads = _visible(session, reader) & (Read.at >= since)
        missed = func.count().filter(Read.found == 0)
        asked = select(Read.query, func.count(), missed).where(reads).group_by(Read.query)
        top = session.execute(asked.order_by(func.count().desc(), Read.query).limit(_TOP))
        most_asked = [view.Asked(query=q, times=n, found_nothing=none) for q, n, none in top]
        shown = reads & Read.query.in_(one.query for one in most_asked)
        for level in session.scalars(select(Read.level).where(shown).distinct()):
            clearance.note(session, principal, level, "queries of the knowledge base", masked=False)
        by_day = list(_by_day(session, principal, reads, since, days))
        most_cited, never_cited = _citations(session, reader, reads)
        named = [one.entry_id for one in (*most_cited, *never_cited)]
        for id_, level in session.execute(select(Entry.id, Entry.level).where(Entry.id.in_(named))):
            access.note(session, principal, id_, level)
        return view.Usage(
            days=days,
            queries=sum(day.queries for day in by_day),
            found_nothing=session.scalar(select(missed).where(reads)) or 0,
            most_asked=most_asked,
            most_cited=most_cited,
            never_cited=never_cited,
            by_day=by_day,
            tokens_served_change=_change([day.tokens_served for day in by_day]),
            agent_tokens_change=_change([day.agent_tokens for day in by_day]),
        )


def _visible(session: Session, reader: Reader) -> ColumnElement[bool]:
    """A question can give away what answered it, so it is seen only by those who see all that."""
    principal, seen = reader.principal, select(Entry.id).where(reader.sees(session))
    hidden = (
        exists().where(Citation.read_id == Read.id, Citation.entry_id.not_in(seen)).correlate(Read)
    )
    others = ~hidden & (Read.repository == reader.repository) if reader.repository else ~hidden
    cleared = Read.level.in_(principal.clearance.and_below)
    return (
        (Read.tenant == principal.tenant) & cleared & or_(Read.reader == holder(principal), others)
    )


def _citations(
    session: Session, reader: Reader, reads: ColumnElement[bool]
) -> tuple[list[view.Cited], list[view.Citation]]:
    counts = select(Citation.entry_id, func.count().label("times")).join(Read).where(reads)
    cited = counts.group_by(Citation.entry_id).subquery()
    entries = select(Entry.id.label("entry_id"), Entry.kind, Entry.title).where(
        reader.sees(session)
    )
    most = entries.add_columns(cited.c.times).join(cited, cited.c.entry_id == Entry.id)
    never = entries.where(
        Entry.standing == Standing.ACTIVE,
        Entry.kind != Kind.PREFERENCE,
        Entry.id.not_in(select(cited.c.entry_id)),
    )
    most = most.order_by(cited.c.times.desc(), Entry.id).limit(_TOP)
    never = never.order_by(Entry.kind != Kind.PAGE, Entry.id).limit(_TOP)
    return (
        [view.Cited(**row) for row in session.execute(most).mappings()],
        [view.Citation(**row) for row in session.execute(never).mappings()],
    )


def _by_day(
    session: Session, principal: Principal, reads: ColumnElement[bool], since: datetime, days: int
) -> Iterator[view.Day]:
    def totals(at: object, amount: object, *where: ColumnElement[bool]) -> Counter[str]:
        day = func.date(at if is_sqlite(session) else func.timezone("UTC", at)).label("day")
        rows = session.execute(select(day, func.sum(amount)).where(*where).group_by("day"))
        return Counter({str(one): int(str(total)) for one, total in rows})

    queries, served = totals(Read.at, 1, reads), totals(Read.at, Read.tokens, reads)
    used = Counter[str]()
    if principal.kind != ATTEMPT:
        ended = Attempt.tenant == principal.tenant, Attempt.ended_at >= since
        used = totals(Attempt.ended_at, Attempt.spent_tokens, *ended)
        # What an attempt logs by hand has been metered too.
        logged = LoggedSession.tenant == principal.tenant, LoggedSession.attempt_id.is_(None)
        recent = LoggedSession.active_at >= since
        used += totals(LoggedSession.active_at, LoggedSession.tokens, recent, *logged)
    for number in range(days):
        day: date = since.date() + timedelta(days=number)
        key = str(day)
        yield view.Day(
            day=day, queries=queries[key], tokens_served=served[key], agent_tokens=used[key]
        )


def _change(amounts: Sequence[int]) -> float | None:
    half = len(amounts) // 2
    earlier, later = sum(amounts[:half]), sum(amounts[len(amounts) - half :])
    return round(later / earlier, 2) if earlier else None
