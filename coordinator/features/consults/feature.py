"""How consults attach to the engine."""

from sqlalchemy.orm import Session

from coordinator.access.principal import Principal
from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Feature
from coordinator.engine.core.queries import wrong_state
from coordinator.features.consults import confirming
from coordinator.features.status import summaries
from coordinator.store.tables import Run
from wavelease.api.report import RunSummary


class Consults(Feature):
    kinds = (confirming.KIND,)

    def may_extend(self, change: Change, principal: Principal, run: Run) -> None:
        if run.is_consult:  # No pause, charter or capacity would hold the new tasks.
            raise wrong_state(f"Run {run.run_id} is a consult, which takes no more tasks.")

    def summarise(self, session: Session, run: Run, summary: RunSummary) -> None:
        if run.is_consult and summary.masked:
            summary.spend = summaries.NO_SPEND
