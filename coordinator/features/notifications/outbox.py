"""Notes a notification in the transaction of the change that it tells of: one job per target."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import ColumnElement, select

from coordinator.engine.core.change import Change
from coordinator.store.tables import Decision, JobKind, Run, Target


class Notice(BaseModel):
    type: str
    at: datetime
    run_id: str | None
    decision_id: str | None


def tell(change: Change, kind: str, run: Run | None, decision_id: str | None = None) -> None:
    chosen = Target.always | Target.name.in_(run.options.notify if run else ())
    _send(change, chosen, kind, run, decision_id)


def tell_those_named(change: Change, names: Sequence[str], decision: Decision) -> None:
    """Of a decision with no run, of which the `always` targets are told anyway."""
    _send(change, ~Target.always & Target.name.in_(names), "decision.raised", None, decision.id)


def _send(
    change: Change, chosen: ColumnElement[bool], kind: str, run: Run | None, decision_id: str | None
) -> None:
    notice = Notice(type=kind, at=change.now, run_id=run and run.run_id, decision_id=decision_id)
    query = select(Target.name).where(Target.tenant == change.scope.tenant, chosen)
    for name in change.session.scalars(query).all():
        about = f"{kind} to={name}"
        change.add_job(JobKind.NOTIFY, name, run, about, payload=notice.model_dump_json())
