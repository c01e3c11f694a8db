"""The rows of each view, as one reader may see them."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import Executable, Result, Select, func, select
from sqlalchemy.orm import Session

from coordinator.access import clearance
from coordinator.access.principal import Capability, Principal
from coordinator.features.costs import lines
from coordinator.features.costs.spend import shares
from coordinator.features.status import inbox
from coordinator.features.status.summaries import shown_status
from coordinator.store.database import clock
from coordinator.store.tables import (
    Attempt,
    Decision,
    Delivery,
    Event,
    Initiative,
    PastRun,
    Run,
    Task,
)
from wavelease.base.money import MICRO

COLUMNS = {
    "runs": "run_id goal status pause_reason dispatch repo base branch head initiative labels "
    "level masked submitted_by created_at ended_at usd tokens budget_usd pull_request stage",
    "tasks": "run_id task_id alias agent status wave depends_on writes verdict commit harness "
    "attempts usd tokens result",
    "attempts": "run_id alias attempt_id number outcome verdict worker started_at ended_at usd "
    "tokens error",
    "decisions": "decision_id class status question severity run_id task initiative raised_by "
    "created_at due_at closed_by closed_at answer",
    "events": "event_id at run_id initiative task kind actor message",
    "spend": "run_id alias at day user repo model outcome labels usd tokens",
}
_LONGEST_RESULT = 2_000
S = TypeVar("S", bound=Executable)
Row = tuple[object, ...]


class Views:
    """Each method gives rows in the order of `COLUMNS`."""

    def __init__(self, session: Session, reader: Principal, since: datetime) -> None:
        self._session, self._reader, self._since = session, reader, since
        self._ours = (Run.tenant == reader.tenant) & (Run.created_at >= since)
        self._seen: dict[str, bool] = {}

    def runs(self) -> Iterator[Row]:
        query = select(Run, Delivery.pull_url, Delivery.stage)
        for run, *delivery in self._rows(query.outerjoin(Delivery, Delivery.run_key == Run.key)):
            sees, plan, source = self._sees(run), run.options, run.source
            base = source and source.base.removeprefix("refs/heads/")
            yield (
                *(
                    run.run_id,
                    plan.goal if sees else "",
                    run.status,
                    run.pause_reason,
                    plan.dispatch,
                ),
                *(plan.repo, base, source and source.branch, run.head, plan.initiative),
                *(plan.labels if sees else {}, clearance.level_of(run), not sees),
                *(run.submitted_by, run.created_at, run.ended_at, *self._spent(run, run)),
                *(run.budget_usd and run.budget_usd / MICRO, *delivery),
            )

    def tasks(self) -> Iterator[Row]:
        result = func.substr(Task.result, 1, _LONGEST_RESULT)
        for task, run, said in self._rows(select(Task, Run, result).join_from(Task, Run)):
            yield (
                *(run.run_id, task.id, task.alias, task.spec.agent, shown_status(task), task.wave),
                *(task.spec.depends_on, task.writes, task.verdict, task.commit, task.harness),
                *(task.attempts, *self._spent(run, task), said if self._reads(run) else None),
            )

    def attempts(self) -> Iterator[Row]:
        query = select(Attempt, Task.alias, Run).join_from(Attempt, Task).join(Run)
        for one, alias, run in self._rows(query):
            yield (
                *(run.run_id, alias, one.id, one.number, one.outcome, one.verdict, one.worker),
                *(one.started_at, one.ended_at, *self._spent(run, one)),
                one.error if self._reads(run) else None,
            )

    def decisions(self) -> Iterator[Row]:
        query = select(Decision).filter_by(tenant=self._reader.tenant)
        now = clock(self._session)
        for row in self._session.scalars(
            _in_batches(query.where(Decision.created_at >= self._since))
        ):
            one = inbox.view(self._session, row, self._reader, now)
            yield (
                *(one.decision_id, one.class_, one.status, one.question, one.severity, one.run_id),
                *(one.task, one.initiative, one.raised_by, one.created_at, one.due_at),
                *(
                    one.closed_by,
                    one.closed_at,
                    one.answer and (one.answer.option or one.answer.text),
                ),
            )

    def events(self) -> Iterator[Row]:
        """Of runs and initiatives. The others are in the audit log, which is for admins."""
        for event, run in self._rows(select(Event, Run).join_from(Event, Run)):
            yield self._event(event, run.run_id, run.options.initiative, self._sees(run))
        query = select(Event, Initiative).join_from(Event, Initiative)
        query = query.where(Event.tenant == self._reader.tenant, Event.at >= self._since)
        for event, its in self._session.execute(_in_batches(query)):
            yield self._event(event, None, its.name, self._sees(its))

    def spend(self) -> Iterator[Row]:
        """An attempt's for each model, also of runs that have been removed."""
        outlines = dict[str, tuple[PastRun, bool, bool]]()
        for line in lines.since(self._session, self._reader.tenant, self._since):
            if line.run_key not in outlines:
                run = self._session.get(Run, line.run_key)
                past = lines.outline(run) if run else self._session.get_one(PastRun, line.run_key)
                outlines[line.run_key] = past, self._sees(run or past), bool(run and run.is_consult)
            past, sees, is_consult = outlines[line.run_key]
            repo = past.repository and past.repository.removesuffix("/.git")
            who = (past.submitted_by, repo) if sees else (clearance.MASKED,) * 2
            what = (past.run_id, line.alias) if sees or not is_consult else (None, None)
            for model, usd, tokens in shares(line, by_model=True):
                yield (
                    *(*what, line.at, line.at.date().isoformat(), *who, model, line.outcome),
                    *(past.labels if sees else {}, usd / MICRO, tokens),
                )

    def _rows(self, query: Select[*tuple[Any, ...]]) -> Result[*tuple[Any, ...]]:
        return self._session.execute(_in_batches(query.where(self._ours)))

    def _event(self, event: Event, run_id: str | None, initiative: str | None, sees: bool) -> Row:
        words = event.message if sees else clearance.MASKED
        return event.id, event.at, run_id, initiative, event.alias, event.kind, event.actor, words

    def _sees(self, thing: Run | PastRun | Initiative) -> bool:
        if thing.key not in self._seen:
            self._seen[thing.key] = clearance.sees(self._session, self._reader, thing)
        return self._seen[thing.key]

    def _reads(self, run: Run) -> bool:
        return self._sees(run) and self._reader.can(Capability.READ_CONTENT)

    def _spent(self, run: Run, of: Run | Task | Attempt) -> Row:
        is_private = run.is_consult and not self._sees(run)
        return (None, None) if is_private else (of.spent_usd / MICRO, of.spent_tokens)


def _in_batches(query: S) -> S:
    return query.execution_options(yield_per=2_000)
