"""What a task is told of those that it depends on: their results and their findings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Integer, bindparam, func, select
from sqlalchemy.orm import Session

from coordinator.engine.core.hooks import Feature
from coordinator.store.statements import among
from coordinator.store.tables import Attempt, Dependency, Task
from wavelease.api.context import Context, PredecessorOutput
from wavelease.api.report import Finding
from wavelease.plan.roster import Role

# The characters that all of a task's predecessors' results may take up together.
_RESULTS_BUDGET = 16_000_000
# Up to this many, the budget cuts no result.
_FEW = 15
_READ = (
    select(Dependency.task_id, Task.id, Task.alias, Task.spec, Task.role, Task.status)
    .add_columns(Task.findings, func.substr(Task.result, 1, bindparam("most", type_=Integer)))
    .join(Task, Dependency.needs_id == Task.id)
    .where(among(Dependency.task_id, "ids"))
    .order_by(Task.position)
)


class Predecessor(NamedTuple):
    output: PredecessorOutput
    role: Role
    findings: list[Finding]


class Predecessors(Feature):
    def claims_arrived(self, session: Session, tasks: Sequence[Task]) -> None:
        """One query for all of them. `of` follows before any that they depend on changes."""
        ids = [task.id for task in tasks if 0 < len(task.spec.depends_on) <= _FEW]
        session.info[__name__] = _read(session, ids, _RESULTS_BUDGET // _FEW) if ids else {}

    def inform(self, session: Session, attempt: Attempt, context: Context) -> None:
        before = of(session, attempt.task)
        context.predecessor_outputs = outputs(before, checks_blind(attempt.task))
        checks = (one for one in before if one.role == Role.CHECKER)
        context.findings = context.findings or merged(f for one in checks for f in one.findings)


def checks_blind(task: Task) -> bool:
    """Without a repository there is no diff, and a result is all the work that there is."""
    return task.role == Role.CHECKER and not task.spec.run and task.run.source is not None


def of(session: Session, task: Task) -> list[Predecessor]:
    if not task.spec.depends_on:
        return []
    ahead: list[Predecessor] | None = session.info.get(__name__, {}).get(task.id)
    return ahead or _read(session, [task.id], _RESULTS_BUDGET // len(task.spec.depends_on))[task.id]


def outputs(before: Sequence[Predecessor], blind: bool = False) -> list[PredecessorOutput]:
    """A `blind` task is not shown what implementers said."""
    return [
        output.model_copy(update={"result": None}) if blind and role == Role.IMPLEMENTER else output
        for output, role, _ in before
    ]


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """The gravest first, and each only once."""
    by_text: dict[str, Finding] = {}
    for finding in sorted(findings, key=lambda finding: finding.severity):
        by_text.setdefault(finding.text, finding)
    return list(by_text.values())


def _read(session: Session, ids: list[str], share: int) -> dict[str, list[Predecessor]]:
    session.flush()
    rows = session.connection().execute(_READ, {"ids": ids, "most": share + 1})
    before = defaultdict(list)
    for follower, id_, alias, spec, role, status, found, result in rows:
        shown = f"{result[:share]}\n[the rest is cut]" if len(result or "") > share else result
        output = PredecessorOutput(
            task_id=id_, alias=alias, agent=spec.agent, status=status, result=shown
        )
        before[follower].append(Predecessor(output, role, found))
    return before
