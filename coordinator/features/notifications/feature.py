"""How notifications attach to the engine."""

from sqlalchemy.orm import Session

from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Feature
from coordinator.features.notifications import outbox, targets
from coordinator.features.status import summaries
from coordinator.store.tables import Decision, Job, JobKind, Run
from wavelease.api.report import RunSummary
from wavelease.plan.loader import Plan


class Notifications(Feature):
    def prepare(self, run: Run, submitted: Plan, warnings: list[str]) -> Plan:
        if submitted.notify:
            with self.backend.database.read() as session:
                targets.require(session, run.tenant, submitted.notify)
        return submitted

    def announce(
        self, change: Change, news: str, run: Run | None, decision: Decision | None
    ) -> None:
        outbox.tell(change, news, run, decision.id if decision else None)

    def summarise(self, session: Session, run: Run, summary: RunSummary) -> None:
        is_unsent = Job.kind == JobKind.NOTIFY, ~Job.postponed
        summary.notifying = summary.settled and summaries.has_job(session, run, *is_unsent)
