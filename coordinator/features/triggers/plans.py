"""Makes the plan of one firing from a trigger's own."""

from collections.abc import Mapping

from coordinator.store.tables import Firing, Trigger
from wavelease.api.triggers import TriggerKind
from wavelease.base.money import MICRO, to_micro
from wavelease.errors import PlanError, Problem
from wavelease.git.repository import local_folder
from wavelease.plan import loader, placeholders
from wavelease.plan.loader import Plan
from wavelease.plan.model import Budget

# What each kind of trigger supplies, and whether that is text from outside.
_SUPPLIED = {
    TriggerKind.ISSUE_LABEL: {"issue": False, "title": True, "body": True},
    TriggerKind.CI_FAILED: {"commit": False, "failures": True},
}


def checked(plan: Plan, kind: TriggerKind) -> Plan:
    """With what comes from outside marked so. Raises now for what would fail at each firing."""
    supplied = _SUPPLIED.get(kind, {})
    problems = [Problem(message) for _, message in plan.mismatches()]
    if plan.run_id or plan.dispatch == "host":
        problems.append(Problem("a trigger's plan has no `run_id`, and is not hosted"))
    if (supplied or plan.deliver == "pr") and not (plan.repo and local_folder(plan.repo) is None):
        problems.append(Problem("this trigger needs a forge, so `repo` or --repo must be its URL"))
    if problems:
        raise PlanError(problems)
    marked = {
        name: one.model_copy(update={"untrusted": True}) if supplied.get(name) else one
        for name, one in plan.inputs.items()
    }
    plan = plan.model_copy(update={"inputs": marked})
    later = plan.inputs if kind == TriggerKind.WEBHOOK else supplied
    trial = with_values(plan, dict.fromkeys(later, "1"))
    filler = placeholders.Filler(trial)
    filler.options(trial)
    for task in trial.tasks:
        filler.task(task, "item")
        if its := task.for_each:
            filler.texts(its.items or its.files or [], "for_each", task.alias)
    return plan


def of(trigger: Trigger) -> Plan:
    return loader.load(trigger.plan.encode())


def with_values(plan: Plan, values: Mapping[str, str]) -> Plan:
    """Those that it declares, and that were not fixed when the trigger was added."""
    free = {name for name, one in plan.inputs.items() if one.value is None}
    return plan.with_inputs(**{name: value for name, value in values.items() if name in free})


def require_free(plan: Plan, values: Mapping[str, str]) -> None:
    plan.with_inputs(**values)
    if fixed := [name for name in values if plan.inputs[name].value is not None]:
        raise PlanError([Problem(f"the input {fixed[0]!r} was fixed when the trigger was added")])


def own_budget(plan: Plan, default_usd: float) -> int | None:
    """In micro-dollars. 0 for a plan that calls no model, and None for one with no limit."""
    if plan.budget and plan.budget.usd:
        return to_micro(plan.budget.usd)
    if not (any(task.calls_a_model for task in plan.tasks) or (plan.fix and plan.fix.agent)):
        return 0
    return None if plan.budget else to_micro(default_usd)


def for_firing(plan: Plan, trigger: Trigger, firing: Firing) -> Plan:
    changes: dict[str, object] = {"run_id": firing.run_id}
    about = {"issue": str(firing.issue)} if firing.issue else {}
    changes["labels"] = plan.labels | about | {"trigger": trigger.name}
    if firing.budget_usd:
        changes["budget"] = Budget(
            usd=firing.budget_usd / MICRO, tokens=plan.budget.tokens if plan.budget else None
        )
    if firing.issue and plan.deliver != "branch":
        changes["closes"] = list(dict.fromkeys([firing.issue, *plan.closes]))
    if trigger.kind == TriggerKind.CI_FAILED and not (plan.base or plan.stack_on):
        changes["base"] = trigger.watches
    return plan.model_copy(update=changes)
