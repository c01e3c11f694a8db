"""Has a read-only planner draft a charter and a plan for each of a product's repositories."""

import json

from pydantic import JsonValue

from coordinator.access import locating, tokens
from coordinator.access.loaders import find_task, reading_run
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.features import products
from coordinator.features.runs import submit
from wavelease.api.initiatives import Charter
from wavelease.api.operations.declaring import body_of
from wavelease.api.program import Draft, DraftedPlan, DraftRequest
from wavelease.api.report import RunStatus
from wavelease.base.text import headline
from wavelease.plan import drafting, loader
from wavelease.plan.loader import Plan
from wavelease.plan.model import Roster

_ALIAS = "discovery"
# Of a charter's 40,000 bytes, so that its reader can add to it.
_ROOM = 30_000
_PARTS = ("non_goals", "scope", "risks", "acceptance")
_LINES: JsonValue = {"type": "array", "maxItems": 10, "items": {"type": "string", "maxLength": 300}}
_SCHEMA = drafting.SCHEMA | {
    "properties": {
        "setup": {"type": ["string", "null"]},
        "tasks": {"type": "array", "maxItems": 100, "items": {"type": "object"}},
        **dict.fromkeys(_PARTS, _LINES),
    }
}
_BRIEF = """\
The goal spans these repositories: {repos}. You have {repo}, and others draft for the rest. If it \
needs no change, give no tasks.

{plan}

A person will approve a charter made of your answer. For that, give in short lines: `scope`, what \
changes here; `non_goals`; `risks`; and `acceptance`, how to tell that the goal is met."""


def draft(backend: Backend, principal: Principal, name: str, request: DraftRequest) -> Draft:
    """The same request again starts nothing, and gives the drafts as they stand."""
    principal.require(Capability.SUBMIT)
    with backend.database.read() as session:
        known = products.locations_of(products.find(session, principal.tenant, name))
    repos, parts, plans = request.repos or known, list[dict[str, list[str]]](), list[DraftedPlan]()
    for repo in repos:
        plan = _planner(request, repo, repos)
        key = f"discovery {request.initiative_id} {tokens.digest(plan.model_dump_json())}"
        run = submit.submit(backend, principal, plan, key)
        plans.append(one := DraftedPlan(repo=repo, run_id=run.run_id, status=run.status))
        if run.status == RunStatus.COMPLETED:
            parts.append(_read(backend, principal, request, one))
    if len(parts) < len(repos):
        return Draft(charter=None, plans=plans)
    merged = {p: list(dict.fromkeys(x for its in parts for x in its.get(p, ()))) for p in parts[0]}
    while len(json.dumps([request.goal, merged]).encode()) > _ROOM and any(merged.values()):
        max(merged.values(), key=len).pop()  # The plans stay whole.
    return Draft(charter=body_of(Charter, goal=request.goal, **merged), plans=plans)


def _planner(request: DraftRequest, repo: str, repos: list[str]) -> Plan:
    brief = _BRIEF.format(repos=", ".join(repos), repo=repo, plan=drafting.BRIEF)
    task = {"alias": _ALIAS, "agent": "explore", "description": brief, "schema": _SCHEMA}
    limits = {"budget": {"usd": request.budget_usd}, "on_budget": "stop", "on_attempt_cap": "fail"}
    about = {"goal": request.goal, "repo": repo, "labels": {"drafts": request.initiative_id}}
    return body_of(Plan, **about, **limits, tasks=[task | {"timeout": "30m"}])


def _read(
    backend: Backend, principal: Principal, request: DraftRequest, one: DraftedPlan
) -> dict[str, list[str]]:
    """Fills in its plan, and returns its parts of the charter."""
    with reading_run(backend, principal, one.run_id, content=True) as (session, run):
        result = find_task(session, run, _ALIAS).result or ""
    said, short = json.loads(result), one.repo.rstrip("/").removesuffix(".git").rpartition("/")[2]
    parts = {part: [f"{short}: {line}" for line in said.get(part, ())] for part in _PARTS}
    parts |= {"pull_requests": [], "tasks": []}
    if not said["tasks"]:
        return parts
    roster = locating.roster_of(backend, one.repo) or Roster()
    judged = drafting.judge(result, request.goal, one.repo, roster)
    one.problems = judged.problems[:20]
    if not judged.errors:
        plan = loader.load(judged.text.encode(), find_roster=lambda _: roster)
        one.plan = plan.model_dump(mode="json", exclude_defaults=True)
        one.plan["initiative"], parts["pull_requests"] = request.initiative_id, [short]
        for task in plan.tasks[:30]:
            after = f", after {', '.join(task.depends_on)}" * bool(task.depends_on)
            what = task.description or task.run or task.agent
            parts["tasks"].append(headline(f"{short}: {task.alias}{after}: {what}", 160))
    return parts
