"""Adds tasks to a run by hand, under the caps that fix cycles have."""

from sqlalchemy import select

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.hooks import Added
from coordinator.engine.core.queries import wrong_state
from coordinator.engine.lifecycle import progress
from coordinator.engine.lifecycle.new_tasks import NewTasks
from coordinator.engine.lifecycle.transaction import changing_run
from coordinator.engine.rules.states import UNDONE
from coordinator.features.runs import retries
from coordinator.features.status.summaries import extensions_of
from coordinator.store.tables import Extension, Run, Task
from wavelease.api.report import Extended, RunStatus
from wavelease.api.wire import ExtendRequest
from wavelease.base.text import counted, listed
from wavelease.errors import Code, PlanError, Problem, WaveleaseError, invalid
from wavelease.plan import graph
from wavelease.plan import model as plan
from wavelease.plan.roster import Role


def extend(backend: Backend, principal: Principal, run_id: str, request: ExtendRequest) -> Extended:
    principal.require(Capability.SUBMIT)
    first, *rest = request.tasks
    needs = list(dict.fromkeys([*request.after, *first.depends_on]))
    specs = [first.model_copy(update={"depends_on": needs}), *rest]
    with changing_run(backend, principal, run_id) as (change, run):
        session = change.session
        for feature in change.features:
            feature.may_extend(change, principal, run)
        if run.status == RunStatus.CANCELLED:
            raise wrong_state(f"Run {run_id} is cancelled. Retry it first.")
        existing = {t.alias: t for t in session.scalars(select(Task).filter_by(run_key=run.key))}
        _check(run, specs, existing, request.after)
        counts = extensions_of(session, run)
        used = f"Run {run_id} has had {counted(counts.extensions_used, 'extension')}"
        if counts.extensions_used >= counts.hard_max_extensions:
            raise WaveleaseError(Code.EXTENSION_CEILING, f"{used}, its ceiling. Start a new run.")
        past_soft_cap = counts.extensions_used >= counts.max_extensions
        reason = (request.reason or "").strip() if past_soft_cap else None
        if past_soft_cap and not request.force:
            message = f"{used}, its soft cap. Nothing was added; force it, with a reason."
            return Extended(
                **dict(counts),
                run_id=run_id,
                new_task_ids=[],
                soft_cap_reached=True,
                message=message,
            )
        if reason == "":
            raise invalid("Forcing an extension needs a reason.")

        new = NewTasks(run, specs, existing, follows=request.after)
        with retries.reopened(change, run, "by an extension"):
            new.store(change)
        for feature in change.features:
            feature.tasks_added(change, run, Added(specs, new.ids, existing, request.after))
        progress.apply_holds(change, run)
        session.add(Extension(tenant=run.tenant, run_key=run.key, forced_because=reason))
        forced = f", forced because: {reason}" if reason else ""
        change.record(run, "run.extended", f"extended by {listed(new.ids)}{forced}")
        return Extended(
            **dict(extensions_of(session, run)), run_id=run_id, new_task_ids=list(new.ids.values())
        )


def _check(run: Run, specs: list[plan.Task], existing: dict[str, Task], after: list[str]) -> None:
    whole = [*(task.spec for task in existing.values()), *specs]
    if len(whole) > plan.MAX_TASKS:
        raise PlanError([Problem(f"more than the limit of {plan.MAX_TASKS:,} tasks")])
    roles = run.options.roles
    problems = [
        Problem(fault.message, task=whole[fault.position].alias)
        for fault in graph.faults(whole, roles)
        if fault.position >= len(existing)
    ]
    for spec in specs:
        for name in spec.depends_on:
            follows = spec is specs[0] and name in after
            if name in existing and existing[name].status in UNDONE and not follows:
                message = f"{name!r} is {existing[name].status}; name it in `after` to follow it"
                problems.append(Problem(message, task=spec.alias))
        if (
            run.source
            and not run.source.creates_branch
            and roles.get(spec.agent) == Role.IMPLEMENTER
        ):
            problems.append(Problem("a read-only run has no branch to land on", task=spec.alias))
    if problems:
        raise PlanError(problems)
