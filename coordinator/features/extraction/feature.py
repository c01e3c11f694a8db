"""How extraction attaches to the engine."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Feature
from coordinator.engine.rules.endings import objection
from coordinator.features.extraction.tasks import AUDITOR
from coordinator.store.tables import Attempt, Entry, Task
from coordinator.store.tables.extraction import Claim, Slice
from wavelease.api.extraction import LABEL
from wavelease.api.report import TaskStatus
from wavelease.api.wire import Assignment


class Extractions(Feature):
    def assign(self, session: Session, attempt: Attempt, assignment: Assignment) -> None:
        if LABEL in attempt.task.run.options.labels:
            assignment.door = "extractor"

    def task_ended(self, change: Change, task: Task) -> None:
        """A slice is done when its auditor is. In the fleet, that is after any fix."""
        run, session = task.run, change.session
        if LABEL not in run.options.labels or not task.alias.startswith(AUDITOR):
            return
        if task.status != TaskStatus.DONE:
            return
        if run.hosted and (why := objection(task) if task.verdict else "it gave no verdict"):
            change.record(run, "run.unaudited", f"its slice is not audited, as {why}", task)
        elif its := session.get(Slice, (run.key, task.alias.removeprefix(AUDITOR))):
            its.is_done = True
            within = select(Claim.entry_id).filter_by(
                source_id=its.source_id, schema=its.extraction.schema
            )
            within = within.where(Claim.start >= its.start, Claim.start < its.stop)
            session.execute(update(Entry).where(Entry.id.in_(within)).values(validations=1))
