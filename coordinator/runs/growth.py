"""Adds tasks to a run: its plan's, a fix cycle's, or those of an extension by hand."""

from collections.abc import Mapping, Sequence

from sqlalchemy import func, insert, select

from coordinator.runs import progress
from coordinator.runs.change import Change
from coordinator.runs.states import COMMAND_ATTEMPTS
from coordinator.store.columns import new_id
from coordinator.store.tables import Dependency, Run, Task
from wavelease.money import to_micro
from wavelease.plan import model as plan
from wavelease.plan.analysis import lease_paths
from wavelease.plan.graph import Shape
from wavelease.report import TaskStatus


def budget_columns(budget: plan.Budget | None) -> dict[str, int | None]:
    usd, tokens = (budget.usd, budget.tokens) if budget else (None, None)
    return {"budget_usd": to_micro(usd) if usd else None, "budget_tokens": tokens}


def max_attempts(run: Run, spec: plan.Task) -> int:
    return spec.max_attempts or run.options.max_attempts or COMMAND_ATTEMPTS


class NewTasks:
    """Rows are worked out first and stored after, so that a large plan holds no lock meanwhile."""

    def __init__(
        self,
        run: Run,
        specs: Sequence[plan.Task],
        existing: Mapping[str, Task] | None = None,
        follows: Sequence[str] = (),
    ) -> None:
        """The first task's dependencies that are named in `follows` only need to have ended."""
        self._run = run
        self._specs = specs
        existing = existing or {}
        self.ids = {spec.alias: new_id("task") for spec in specs}
        self._edges = [
            {
                "tenant": run.tenant,
                "task_id": self.ids[spec.alias],
                "needs_id": existing[name].id if name in existing else self.ids[name],
                "soft": (soft := spec is specs[0] and name in follows),
                "met": name in existing and progress.meets(existing[name], soft),
            }
            for spec in specs
            for name in spec.depends_on
        ]
        self._unmet = dict.fromkeys(self.ids.values(), 0)
        for edge in self._edges:
            self._unmet[str(edge["task_id"])] += not edge["met"]
        self._shape = Shape(specs, {alias: task.wave for alias, task in existing.items()})
        self._writes = [lease_paths(run.options, spec) for spec in specs]
        self.paths = [path for paths in self._writes for path in paths]

    def store(self, change: Change) -> None:
        session, run = change.session, self._run
        first = session.scalar(select(func.max(Task.position) + 1).filter_by(run_key=run.key)) or 0
        rows = [self._row(number, first + number) for number in range(len(self._specs))]
        session.execute(insert(Task).execution_options(render_nulls=True), rows)
        if self._edges:
            session.execute(insert(Dependency), self._edges)
        for spec in self._specs:
            change.queues.add(spec.queue)
            if spec.approval and not self._unmet[self.ids[spec.alias]]:
                progress.make_ready(change, session.get_one(Task, self.ids[spec.alias]), "")

    def _row(self, number: int, position: int) -> dict[str, object]:
        spec, run = self._specs[number], self._run
        unmet = self._unmet[self.ids[spec.alias]]
        return {
            "tenant": run.tenant,
            "id": self.ids[spec.alias],
            "run_key": run.key,
            "position": position,
            "alias": spec.alias,
            "spec": spec,
            "role": run.options.role(spec.agent),
            "queue": spec.queue,
            "writes": self._writes[number],
            "wave": self._shape.wave[spec.alias],
            "rank": position - self._shape.chain[spec.alias] * plan.MAX_TASKS,
            "status": TaskStatus.PENDING if unmet or spec.approval else TaskStatus.QUEUED,
            "unmet": unmet,
            "max_attempts": max_attempts(run, spec),
            **budget_columns(spec.budget),
        }
