"""Loose subtasks: work that an agent tells of, outside the graph."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from coordinator.access import clearance
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.change import Change
from coordinator.store.columns import new_id
from coordinator.store.tables import Run, Subtask
from wavelease.api import report
from wavelease.api.wire import SubtaskRequest
from wavelease.errors import Code, WaveleaseError

_MOST = 1_000


def track(change: Change, run: Run, request: SubtaskRequest) -> report.Subtask:
    """Closing one that was never started records it as closed."""
    session, ours = change.session, select(Subtask).filter_by(run_key=run.key)
    row = None
    if request.subtask_id:
        if (row := session.scalar(ours.filter_by(id=request.subtask_id))) is None:
            message = f"There is no subtask {request.subtask_id!r}. Leave `subtask_id` out."
            raise WaveleaseError(Code.NOT_FOUND, message)
    elif request.status != "started":
        still_open = ours.filter_by(label=request.label, status="started")
        row = session.scalar(still_open.order_by(Subtask.created_at.desc()).limit(1))
    if row is None:
        if (session.scalar(select(func.count()).select_from(ours.subquery())) or 0) >= _MOST:
            raise WaveleaseError(Code.TOO_LARGE, f"A run may track {_MOST:,} subtasks.")
        row = Subtask(tenant=run.tenant, id=new_id("sub"), run_key=run.key, created_at=change.now)
        session.add(row)
    row.label, row.status = request.label, request.status
    row.agent, row.note = request.agent or row.agent, request.note or row.note
    change.record(run, f"subtask.{row.status}", f"subtask {row.id} {row.status}")
    return _view(run, row)


def of_run(session: Session, reader: Principal, run: Run) -> list[report.Subtask]:
    if not (reader.can(Capability.READ_CONTENT) and clearance.sees(session, reader, run)):
        return []
    query = select(Subtask).filter_by(run_key=run.key).order_by(Subtask.created_at)
    return [_view(run, row) for row in session.scalars(query)]


def _view(run: Run, row: Subtask) -> report.Subtask:
    fields = {name: getattr(row, name) for name in ("label", "status", "agent", "note")}
    return report.Subtask(run_id=run.run_id, subtask_id=row.id, **fields)
