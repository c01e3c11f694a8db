"""Notes a notification in the transaction of the change that it tells of: one job per target."""

from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import select

from coordinator.engine.core.change import Change
from coordinator.store.tables import JobKind, Run, Target


class Notice(BaseModel):
    type: str
    at: datetime
    run_id: str | None
    decision_id: str | None


def tell(change: Change, kind: str, run: Run | None, decision_id: str | None = None) -> None:
    chosen = Target.always | Target.name.in_(run.options.notify if run else ())
    notice = Notice(type=kind, at=change.now, run_id=run and run.run_id, decision_id=decision_id)
    query = select(Target.name).where(Target.tenant == change.scope.tenant, chosen)
    for name in change.session.scalars(query).all():
        about = f"{kind} to={name}"
        change.add_job(JobKind.NOTIFY, name, run, about, payload=notice.model_dump_json())
