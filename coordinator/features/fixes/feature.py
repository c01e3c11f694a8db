"""How fix cycles attach to the engine."""

from sqlalchemy.orm import Session

from coordinator.engine.attempts.context import checks_blind
from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Feature
from coordinator.engine.lifecycle import endings, progress
from coordinator.features.fixes import cycles, diffs
from coordinator.store.tables import Attempt, Run, Wait
from wavelease.api.report import Outcome
from wavelease.api.wire import Context


class Fixes(Feature):
    kinds = (cycles.CAP,)

    def inform(self, session: Session, attempt: Attempt, context: Context) -> None:
        if checks_blind(attempt.task):
            context.checked_work = diffs.checked_by(session, attempt.task)

    def attempt_ended(self, change: Change, attempt: Attempt) -> bool:
        task = attempt.task
        is_fixable = attempt.outcome == Outcome.SUCCEEDED and endings.may_fix(task.run)
        if reason := endings.objection(task) if is_fixable else None:
            progress.block(change, task, Wait.FIX, f"{reason}, so it waits for a fix")
        return reason is not None

    def review(self, change: Change, run: Run) -> None:
        cycles.review(change, run)
