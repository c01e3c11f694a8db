"""Adds tasks to a run by hand, under the caps that fix cycles have."""

from sqlalchemy import select

from coordinator.access.principal import Capability, Principal
from coordinator.actions import backlog
from coordinator.backend import Backend
from coordinator.delivery.endings import before_more_work
from coordinator.hosted.driver import note_activity, require_driver
from coordinator.initiatives import members
from coordinator.policy import fixes
from coordinator.runs import progress, revival
from coordinator.runs.change import Change
from coordinator.runs.growth import NewTasks
from coordinator.runs.queries import wrong_state
from coordinator.runs.states import UNDONE
from coordinator.runs.summaries import extensions_of
from coordinator.runs.transaction import changing_run
from coordinator.store.tables import Dependency, Extension, Run, Task
from wavelease.errors import Code, PlanError, Problem, WaveleaseError
from wavelease.plan import graph
from wavelease.plan import model as plan
from wavelease.plan.roster import Role
from wavelease.report import Extended, RunStatus, TaskStatus, Verdict
from wavelease.text import counted, listed
from wavelease.wire import ExtendRequest


def extend(backend: Backend, principal: Principal, run_id: str, request: ExtendRequest) -> Extended:
    principal.require(Capability.SUBMIT)
    first, *rest = request.tasks
    needs = list(dict.fromkeys([*request.after, *first.depends_on]))
    specs = [first.model_copy(update={"depends_on": needs}), *rest]
    with changing_run(backend, principal, run_id) as (change, run):
        session = change.session
        members.require_lead(principal, run.initiative, change.now)
        if run.is_consult:  # No pause, charter or capacity would hold the new tasks.
            raise wrong_state(f"Run {run_id} is a consult, which takes no more tasks.")
        if run.hosted:
            require_driver(principal, run)
            note_activity(change, run)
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
            raise WaveleaseError(Code.INVALID_REQUEST, "Forcing an extension needs a reason.")

        new = NewTasks(run, specs, existing, follows=request.after)
        before_more_work(change, run)
        with revival.reopened(change, run, "by an extension"):
            new.store(change)
        backlog.note_run(change, run, specs)
        progress.apply_holds(change, run)
        if run.hosted:
            _stand_in_for_failures(
                change, [existing[name] for name in request.after], specs, existing, new
            )
        session.add(Extension(tenant=run.tenant, run_key=run.key, forced_because=reason))
        forced = f", forced because: {reason}" if reason else ""
        change.record(run, "run.extended", f"extended by {listed(new.ids)}{forced}")
        return Extended(
            **dict(extensions_of(session, run)), run_id=run_id, new_task_ids=list(new.ids.values())
        )


def _stand_in_for_failures(
    change: Change,
    after: list[Task],
    specs: list[plan.Task],
    existing: dict[str, Task],
    new: NewTasks,
) -> None:
    """A hosted run's fix cycle: what needed the failed tasks waits for the new ones instead."""
    failed = [t for t in after if t.status == TaskStatus.FAILED or t.verdict == Verdict.FAIL]
    needed = {name for spec in specs for name in spec.depends_on}
    last = [change.session.get_one(Task, new.ids[s.alias]) for s in specs if s.alias not in needed]
    upstream = [name for name in needed if name in existing]
    for name in upstream:  # These cannot wait for tasks that wait for them.
        upstream += [above for above in existing[name].spec.depends_on if above not in upstream]
    behind = select(Dependency, Task).join(Task, Task.id == Dependency.task_id)
    edges = change.session.execute(
        behind.where(Dependency.needs_id.in_(t.id for t in failed))
    ).all()
    for edge, task in edges:
        if not edge.met and task.alias in upstream and task.status == TaskStatus.PENDING:
            failure = change.session.get_one(Task, edge.needs_id).alias
            message = (
                f"{task.alias!r} waits for the failed {failure!r}, so the new tasks could never "
                "start. Follow only tasks that have ended; the others will wait for the new ones"
            )
            raise PlanError([Problem(message)])
    for task in {task for edge, task in edges if task.alias in existing and not edge.soft}:
        if task.alias not in upstream:
            fixes.hold_back(change, task, last, soft=False)
    for edge, task in edges:
        if not edge.met and task.alias in existing and task.alias not in upstream:
            edge.met, task.unmet = True, task.unmet - 1
    for task in failed:
        task.waived = task.status == TaskStatus.FAILED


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
