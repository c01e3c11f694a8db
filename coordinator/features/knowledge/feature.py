"""How the knowledge base attaches to the engine."""

from sqlalchemy.orm import Session

from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Feature
from coordinator.features.knowledge import lessons, notes
from coordinator.store.tables import Attempt
from wavelease.api.context import Context
from wavelease.api.report import Outcome
from wavelease.api.wire import Finish


class Knowledge(Feature):
    def inform(self, session: Session, attempt: Attempt, context: Context) -> None:
        last = context.previous_attempt
        context.notes = notes.for_task(session, attempt.task, last.error if last else None)

    def attempt_reported(self, change: Change, attempt: Attempt, report: Finish) -> None:
        succeeded = report.outcome == Outcome.SUCCEEDED
        if succeeded:
            lessons.remember(change, attempt)
        changed = report.work.changed if report.work and succeeded else []
        lessons.doubt(change.session, attempt, report.stale_notes, changed)
        if report.start:
            lessons.pin(change.session, attempt, report.start)

    def landed(self, change: Change, attempt: Attempt, commit: str) -> None:
        lessons.pin(change.session, attempt, commit)
