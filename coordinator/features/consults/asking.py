"""Puts a question to the fleet, as a run of one planner task with no repository."""

from pydantic import JsonValue

from coordinator.access.principal import Capability, Principal
from coordinator.access.tokens import holder
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.features.consults import briefing, log
from coordinator.features.initiatives import members
from coordinator.features.knowledge import quoted
from coordinator.features.runs import submit
from coordinator.store.columns import new_id
from coordinator.store.tables import Consult, Run
from wavelease.api import consults as view
from wavelease.api.actions import Suggestion
from wavelease.base.levels import highest
from wavelease.plan.loader import Plan

_REPLY: dict[str, JsonValue] = {
    "type": "object",
    "required": ["answer"],
    "properties": {
        "answer": {"type": "string"},
        "citations": {"type": "array", "items": {"type": "string"}},
        "suggested_actions": {
            "type": "array",
            "maxItems": 20,
            "items": Suggestion.model_json_schema(),
        },
    },
}


def ask(
    backend: Backend, principal: Principal, name: str, request: view.ConsultRequest
) -> view.Consult:
    """Any member may, whether or not the initiative is paused, owned or ended."""
    principal.require(Capability.SUBMIT)
    with backend.database.read() as session:
        members.find(session, principal, name, as_member=True)
    told = briefing.prepare(backend, principal, name, request.question)

    def place(change: Change, run: Run) -> None:
        initiative = members.find_to_mask(change.session, principal.tenant, name)
        level = highest(told.level, quoted.level_now(change.session, told.sources))
        run.initiative_key, run.level, run.is_consult = initiative.key, level, True
        consult = Consult(tenant=run.tenant, run=run, initiative_key=initiative.key, at=change.now)
        consult.asker, consult.question = holder(principal), request.question
        consult.sources = dict(told.sources)
        change.session.add(consult)
        change.record(initiative, "consult.asked", f"was consulted, in {run.run_id}")

    task = {"alias": log.ALIAS, "agent": "explore", "description": "\n\n".join(told.parts)}
    plan = Plan.model_validate(
        {
            "run_id": new_id("con", size=5),
            "goal": f"Consult on {name}",
            "initiative": name,
            "harness": request.harness,
            "budget": {"usd": request.budget_usd},
            "on_budget": "stop",
            "max_attempts": 2,
            "on_attempt_cap": "fail",
            "tasks": [{**task, "model": request.model, "schema": _REPLY, "timeout": "15m"}],
        }
    )
    return log.get(backend, principal, submit.submit(backend, principal, plan, None, place).run_id)
