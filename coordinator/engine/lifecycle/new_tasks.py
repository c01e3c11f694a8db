"""Adds tasks to a run: its plan's, a fix cycle's, or those of an extension by hand."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from sqlalchemy import func, insert, select

from coordinator.engine.core.change import Change
from coordinator.engine.lifecycle import progress
from coordinator.engine.rules.graph import meets
from coordinator.engine.rules.states import dispatch_of
from coordinator.store.columns import new_id_in
from coordinator.store.tables import Dependency, Run, Task
from wavelease.api.lanes import ANY_HARNESS, HOST, lane
from wavelease.api.report import TaskStatus
from wavelease.base.money import to_micro
from wavelease.plan import model as plan
from wavelease.plan.analysis import lease_paths
from wavelease.plan.briefs import brief, choices
from wavelease.plan.graph import Shape
from wavelease.plan.roster import Role

MODEL_ATTEMPTS = 3
COMMAND_ATTEMPTS = 2  # One retry tells a flake from a fault.


def budget_columns(budget: plan.Budget | None) -> dict[str, int | None]:
    usd, tokens = (budget.usd, budget.tokens) if budget else (None, None)
    return {"budget_usd": to_micro(usd) if usd else None, "budget_tokens": tokens}


def max_attempts(run: Run, spec: plan.Task) -> int:
    default = COMMAND_ATTEMPTS if spec.run else MODEL_ATTEMPTS
    return spec.max_attempts or run.options.max_attempts or default


def respecify(change: Change, task: Task, spec: plan.Task) -> None:
    """With all that follows from a task's spec."""
    run, before = task.run, task.spec
    task.spec, task.next_call = spec, None
    if before.run and not spec.run:
        run.has_models = True
        _give_a_budget(change, run)
    if spec.writes != before.writes and task.role == Role.IMPLEMENTER:
        task.writes = lease_paths(run.options, spec)
    if (spec.run is None, spec.harness, spec.model) != (
        before.run is None,
        before.harness,
        before.model,
    ):
        change.queues.add(task.queue)
        task.queue, task.published = _lane(run, spec), False
        task.choice = 0 if _has_fallback(run, spec) else None
        task.harness = None if spec.run else task.harness
        change.queues.add(task.queue)


def _lane(run: Run, spec: plan.Task) -> str:
    if not dispatch_of(run.options).is_published:
        return lane(spec.queue, HOST)
    return lane(spec.queue, None if spec.run else brief(run.options, spec).harness or ANY_HARNESS)


def _has_fallback(run: Run, spec: plan.Task) -> bool:
    return dispatch_of(run.options).is_published and len(choices(run.options, spec)) > 1


def _give_a_budget(change: Change, run: Run) -> None:
    """A model spends money, so a run that calls one has a budget, unless its plan says `none`."""
    if run.options.budget is None:
        budget = plan.Budget(usd=change.settings.default_budget_usd)
        run.options = run.options.model_copy(update={"budget": budget})
        run.budget_usd = budget_columns(budget)["budget_usd"]


class NewTasks:
    """Rows are worked out first and stored after, so that a large plan holds no lock meanwhile."""

    def __init__(
        self,
        run: Run,
        specs: Sequence[plan.Task],
        existing: Mapping[str, Task] | None = None,
        follows: Sequence[str] = (),
        role: Role | None = None,
    ) -> None:
        """The first task's dependencies that are named in `follows` only need to have ended."""
        self._run = run
        self._specs = specs
        self._role = role
        existing = existing or {}
        self.ids = {spec.alias: new_id_in(run.scope_id, "task") for spec in specs}
        self._edges = [
            {
                "tenant": run.tenant,
                "task_id": self.ids[spec.alias],
                "needs_id": existing[name].id if name in existing else self.ids[name],
                "soft": (soft := spec is specs[0] and name in follows),
                "met": name in existing and meets(existing[name], soft),
            }
            for spec in specs
            for name in spec.depends_on
        ]
        self._unmet = dict.fromkeys(self.ids.values(), 0)
        for edge in self._edges:
            self._unmet[str(edge["task_id"])] += not edge["met"]
        self._shape = Shape(specs, {alias: task.wave for alias, task in existing.items()})
        may_write = role in (None, Role.IMPLEMENTER)
        self._writes = [lease_paths(run.options, spec) if may_write else [] for spec in specs]
        self.paths = [path for paths in self._writes for path in paths]

    def store(self, change: Change) -> None:
        session, run = change.session, self._run
        first = session.scalar(select(func.max(Task.position) + 1).filter_by(run_key=run.key)) or 0
        rows = [self._row(number, first + number, change.now) for number in range(len(self._specs))]
        session.execute(insert(Task).execution_options(render_nulls=True), rows)
        if self._edges:
            session.execute(insert(Dependency), self._edges)
        if dispatch_of(run.options).has_checkouts and any(
            spec.calls_a_model for spec in self._specs
        ):
            run.has_models = run.has_models or not all(spec.run for spec in self._specs)
            _give_a_budget(change, run)
        change.queues.update(str(row["queue"]) for row in rows)
        for spec in self._specs:
            if spec.approval and not self._unmet[self.ids[spec.alias]]:
                progress.make_ready(change, session.get_one(Task, self.ids[spec.alias]), "")

    def _row(self, number: int, position: int, now: datetime) -> dict[str, object]:
        spec, run = self._specs[number], self._run
        unmet = self._unmet[self.ids[spec.alias]]
        ready = not (unmet or spec.approval)
        return {
            "tenant": run.tenant,
            "id": self.ids[spec.alias],
            "run_key": run.key,
            "position": position,
            "alias": spec.alias,
            "spec": spec,
            "role": self._role or run.options.role(spec.agent),
            "queue": _lane(run, spec),
            "choice": 0 if _has_fallback(run, spec) else None,
            "writes": self._writes[number],
            "wave": self._shape.wave[spec.alias],
            "rank": position - self._shape.chain[spec.alias] * plan.MAX_TASKS,
            "status": TaskStatus.QUEUED if ready else TaskStatus.PENDING,
            "queued_at": now if ready else None,
            "unmet": unmet,
            "max_attempts": max_attempts(run, spec),
            **budget_columns(spec.budget),
        }
