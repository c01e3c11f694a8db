"""What someone who directs a fleet needs to see, with nothing that an agent wrote in its work."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.queries import reading_run
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.features.hosted.driver import quiet_for
from coordinator.features.status.inbox import by_urgency
from coordinator.features.status.rollups import roll_up
from coordinator.store.database import clock
from coordinator.store.tables import Run
from coordinator.views.queues import cool_downs
from wavelease.api.directing import Board, Rollup, Stuck
from wavelease.base.durations import format_duration


def board(backend: Backend, principal: Principal, initiative: str | None = None) -> Board:
    principal.require(Capability.READ_SUMMARIES)
    runs = select(Run).where(Run.tenant == principal.tenant, Run.status.in_(OPEN_RUN))
    runs = runs.where(Run.initiative.has(name=initiative)) if initiative else runs
    with backend.database.read() as session:
        return Board(
            decisions=by_urgency(session, principal, initiative=initiative),
            runs=[
                _roll_up(backend, session, run, principal)
                for run in session.scalars(runs.order_by(Run.created_at))
            ],
            cool_downs=cool_downs(session, principal.tenant, clock(session)),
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
