"""What someone who directs a fleet needs to see, with nothing that an agent wrote in its work."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from coordinator.access.loaders import reading_run
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.features.hosted.driver import quiet_for
from coordinator.features.status import inbox
from coordinator.features.status.rollups import roll_up
from coordinator.paging import Window
from coordinator.store.database import clock
from coordinator.store.tables import Run
from coordinator.views.queues import cool_downs, held_up
from wavelease.api.directing import Board, Rollup, Stuck
from wavelease.base.durations import format_duration

PAGE = 25


def board(
    backend: Backend,
    principal: Principal,
    initiative: str | None = None,
    window: Window | None = None,
) -> Board:
    """With no `window`, all of it."""
    principal.require(Capability.READ_SUMMARIES)
    first = window.after_number + 1 if window else 0
    part = slice(first, first + window.limit if window else None)
    runs = select(Run).where(Run.tenant == principal.tenant, Run.status.in_(OPEN_RUN))
    runs = runs.where(Run.initiative.has(name=initiative)) if initiative else runs
    with backend.database.read() as session:
        now, waiting = clock(session), inbox.by_urgency(session, principal, initiative=initiative)
        count = session.scalar(runs.with_only_columns(func.count(Run.key))) or 0
        shown = runs.order_by(Run.running == 0, Run.created_at, Run.key).slice(first, part.stop)
        has_more = part.stop is not None and max(count, len(waiting)) > part.stop
        return Board(
            decisions=inbox.listed(session, principal, waiting[part]),
            runs=[_roll_up(backend, session, run, principal) for run in session.scalars(shown)],
            cool_downs=cool_downs(session, principal.tenant, now),
            held_up=held_up(session, principal.tenant, now),
            open_decisions=len(waiting),
            open_runs=count,
            next=str(part.stop - 1) if has_more else None,
        )


def rollup(backend: Backend, principal: Principal, run_id: str) -> Rollup:
    with reading_run(backend, principal, run_id) as (session, run):
        return _roll_up(backend, session, run, principal)


def _roll_up(backend: Backend, session: Session, run: Run, reader: Principal) -> Rollup:
    found = roll_up(backend, session, run, reader)
    if found.driver_quiet:
        silence = f"its driver has been quiet for {format_duration(quiet_for(session, run))}"
        found.stalled.insert(0, Stuck(run_id=run.run_id, alias=None, reason=silence))
    return found
