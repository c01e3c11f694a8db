"""The shapes in which /mcp/coordinator gives what the operations return."""

from collections.abc import Mapping, Sequence

from wavelease.api.report import Extended, Report, RunSummary, TaskReport
from wavelease.base.text import listed
from wavelease.errors import Code, WaveleaseError
from wavelease.plan.loader import Plan
from wavelease.plan.model import Agent

TARGET = "target_entry_id"

Reply = dict[str, object]


def roster(agents: Mapping[str, Agent]) -> Reply:
    return {name: f"{one.description} (role: {one.role})".strip() for name, one in agents.items()}


def agent(agents: Mapping[str, Agent], name: str | None) -> Reply:
    if name is None or name not in agents:
        raise WaveleaseError(Code.NOT_FOUND, f"Pass one of these as agent: {listed(agents, 100)}.")
    one = agents[name]
    fields = one.model_dump(mode="json", exclude_none=True, exclude={"harness"})
    return {"agent": name, **fields, "persona": one.persona or one.description}


def created(plan: Plan, run: Report, warnings: Sequence[str]) -> Reply:
    graph = [
        {**_node(task), **({} if spec.writes is None else {"writes": spec.writes})}
        for spec, task in zip(plan.tasks, run.tasks, strict=False)
    ]
    return {
        "run_id": run.run_id,
        "task_ids": [node["task_id"] for node in graph],
        "total_tasks": len(graph),
        "rigor": run.rigor,
        "max_extensions": run.extensions.max_extensions,
        "graph": graph,
        **_where_set(**_target(run), branch=run.branch, warnings=warnings),
    }


def extended(result: Extended, after_task_ids: Sequence[str]) -> Reply:
    counts = result.model_dump(include=_COUNTS | {"run_id"})
    if result.soft_cap_reached:
        return {"soft_cap_reached": True, "can_force": True, "message": result.message, **counts}
    return {"new_task_ids": result.new_task_ids, "after_task_ids": after_task_ids, **counts}


def run(summary: RunSummary) -> Reply:
    return summary.model_dump(
        mode="json", include={"run_id", "status", "summary", "reset_task_ids"}
    )


def report(whole: Report) -> Reply:
    timeline = [
        _node(task)
        | {"status": task.status}
        | _where_set(
            waiting_on=task.waiting_on,
            verdict=task.verdict,
            passes=task.passes_total > 1 and f"{task.passes_done}/{task.passes_total}",
            started_at=task.attempts and task.attempts[-1].started_at,
            completed_at=task.attempts and task.attempts[-1].ended_at,
        )
        for task in whole.tasks
    ]
    counts = {status.value: number for status, number in whole.summary.items()}
    return {
        "run_id": whole.run_id,
        "goal": whole.goal,
        "status": whole.status,
        "rigor": whole.rigor,
        "summary": {"total": len(timeline), **counts, "loose": len(whole.loose_tasks)},
        **whole.extensions.model_dump(include=_COUNTS),
        "timeline": timeline,
        **_where_set(
            **_target(whole),
            interrupted=whole.interrupted,
            pause_reason=whole.pause_reason,
            branch=whole.branch,
            loose_tasks=whole.loose_tasks,
            force_reasons=whole.extensions.force_reasons,
        ),
    }


_COUNTS = {"extensions_used", "max_extensions", "forced_extensions", "hard_max_extensions"}


def _node(task: TaskReport) -> Reply:
    return task.model_dump(include={"task_id", "alias", "agent", "depends_on"})


def _target(summary: RunSummary) -> Reply:
    """It is kept as a label, which is text."""
    given = summary.labels.get(TARGET, "")
    is_number = given.isascii() and given.isdigit() and len(given) < 19 and given[0] != "0"
    return {TARGET: int(given) if is_number else given}


def _where_set(**fields: object) -> Reply:
    return {name: value for name, value in fields.items() if value}
