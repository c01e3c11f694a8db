"""How initiatives attach to the engine."""

from collections.abc import Iterator

from sqlalchemy.orm import Session

from coordinator.access.principal import Principal
from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Added, Feature, Limit
from coordinator.features.initiatives import backlog, charters, holds, lessons, members
from coordinator.store.tables import Attempt, Decision, Run, Task
from wavelease.api.context import Context
from wavelease.api.decisions import DecisionClass
from wavelease.plan.roster import Role


class Initiatives(Feature):
    kinds = (charters.KIND, lessons.KIND)

    def admit(self, change: Change, principal: Principal, run: Run) -> None:
        members.admit(change, principal, run)

    def may_extend(self, change: Change, principal: Principal, run: Run) -> None:
        members.require_lead(principal, run.initiative, change.now)

    def tasks_added(self, change: Change, run: Run, added: Added) -> None:
        backlog.note_run(change, run, added.specs)

    def run_reopened(self, change: Change, run: Run) -> None:
        if run.initiative:
            holds.require_room_for_work(change.session, run.initiative)

    def may_hold(self, run: Run) -> bool:
        return bool(run.initiative_key)

    def hold(self, session: Session, task: Task) -> str | None:
        return holds.of_initiative(task.run, task.role == Role.IMPLEMENTER or bool(task.purpose))

    def limits(self, task: Task) -> Iterator[Limit]:
        if (run := task.run).initiative_key and run.initiative and not run.is_consult:
            yield Limit("initiative", run.initiative_key, run.initiative.capacity, "the initiative")

    def inform(self, session: Session, attempt: Attempt, context: Context) -> None:
        if (run := attempt.task.run).initiative_key and run.initiative:
            context.task.charter = run.initiative.charter.sections()

    def may_answer(self, principal: Principal, decision: Decision) -> None:
        if decision.class_ == DecisionClass.APPROVAL:
            members.require_member(principal, decision.initiative)
