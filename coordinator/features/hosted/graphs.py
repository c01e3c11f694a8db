"""A driver creates and extends its graph, and asks who can take its tasks."""

import json
from collections.abc import Sequence

from pydantic import JsonValue

from coordinator.access import locating
from coordinator.access.principal import Capability
from coordinator.engine.core.backend import Backend
from coordinator.features.hosted import driver as drivers
from coordinator.features.hosted.driver import Driver
from coordinator.features.runs import extensions, submit
from wavelease.api.report import Extended, Submitted
from wavelease.api.wire import ExtendRequest
from wavelease.errors import PlanError, Problem
from wavelease.plan import loader
from wavelease.plan.briefs import agent_of
from wavelease.plan.loader import Plan
from wavelease.plan.model import Agent, Roster, RunOptions
from wavelease.plan.roster import Role

Fields = dict[str, JsonValue]

# Drivers that name no repository must still keep out of each other's way.
_SHARED_WORKSPACE = "default"


def agents(backend: Backend, driver: Driver) -> dict[str, Agent]:
    options = _options(backend, driver, driver.repo)
    return {name: agent_of(options, name) for name in options.roles}


def create(backend: Backend, driver: Driver, fields: Fields) -> tuple[Plan, Submitted]:
    """`fields` are a plan's, and go through the loader that reads files."""
    driver.principal.require(Capability.SUBMIT)
    repo = fields.get("repo") or driver.repo
    place: Fields = {"repo": repo} if repo else {"workspace": driver.workspace or _SHARED_WORKSPACE}
    if fields.get("dispatch") == "fleet" and not repo:
        raise PlanError([Problem("with dispatch: fleet, pass `repo`: the workers land work there")])
    plan = _load({**fields, **place})
    known = plan._with_roster(_roster(backend, plan.repo)) if not _has_implementer(plan) else plan
    if not _has_implementer(known):
        raise PlanError([Problem("the graph has no implementer; add an engineer or a scribe task")])
    return plan, submit.submit(backend, driver.principal, plan)


def extend(
    backend: Backend,
    driver: Driver,
    run_id: str,
    tasks: Sequence[Fields],
    after_task_ids: Sequence[str],
    context: str | None,
    force: bool,
    reason: str | None,
) -> Extended:
    principal = driver.principal
    principal.require(Capability.SUBMIT)
    after = drivers.aliases(backend, principal, run_id, after_task_ids)
    request = ExtendRequest.model_validate(
        {"tasks": list(map(_given, tasks)), "after": after, "force": force, "reason": reason}
    )
    if context:
        first = request.tasks[0]
        described = f"{first.description}\n\n{context}".strip()
        request.tasks[0] = first.model_validate(first.model_dump() | {"description": described})
    for task in request.tasks:
        ids = [name for name in task.depends_on if name.startswith("task_") and len(name) == 25]
        named = dict(zip(ids, drivers.aliases(backend, principal, run_id, ids), strict=True))
        task.depends_on = list(dict.fromkeys(named.get(name, name) for name in task.depends_on))
    return extensions.extend(backend, principal, run_id, request)


def _load(fields: Fields) -> Plan:
    tasks = fields.get("tasks")
    given = (
        [_given(t) if isinstance(t, dict) else t for t in tasks]
        if isinstance(tasks, list)
        else tasks
    )
    try:
        return loader.load(json.dumps({**fields, "tasks": given}).encode())
    except PlanError as error:  # There is no file, so a line would mean nothing.
        raise PlanError([Problem(one.message, task=one.task) for one in error.problems]) from None


def _given(task: Fields) -> Fields:
    return {name: value for name, value in task.items() if value != ""}


def _has_implementer(plan: Plan) -> bool:
    return any(plan.role(task.agent) == Role.IMPLEMENTER for task in plan.tasks)


def _roster(backend: Backend, repo: str | None) -> Roster:
    return (locating.roster_of(backend, repo) if repo else None) or Roster()


def _options(backend: Backend, driver: Driver, repo: str | None) -> RunOptions:
    driver.principal.require(Capability.SUBMIT)
    roster = _roster(backend, repo)
    return RunOptions(agents=roster.agents, rigor=roster.rigor)
