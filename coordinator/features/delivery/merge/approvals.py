"""The approval of a merge. It holds for exactly the terms that it showed."""

from datetime import datetime

from pydantic import JsonValue
from sqlalchemy import select

from coordinator.engine.core import decisions
from coordinator.engine.core.change import Change
from coordinator.engine.core.jobs import POLICY_WORKER
from coordinator.engine.core.kinds import APPROVAL_LASTS, approval
from coordinator.features.delivery.state import records
from coordinator.features.delivery.state.messages import Seen
from coordinator.store.tables import Decision, Delivery, Task
from wavelease.api.decisions import UNANSWERED, DecisionRequest
from wavelease.base.text import counted, cut, headline, listed

_CHANGED = {
    "setup": "the setup has",
    "commit": "the commit has",
    "target": "the target has",
    "charter": "the charter has",
    "gate": "the gate has",
    "deploy": "the deployment command has",
    "verify": "the verification command has",
}
_MOST_SHOWN = 10_000
KIND = approval("merge")


def ask(change: Change, delivery: Delivery, seen: Seen) -> None:
    run = delivery.run
    goal = f" {headline(run.options.goal)}" if run.options.goal.strip() else ""
    request = DecisionRequest(
        question=f"Merge run {run.run_id}, at {delivery.commits[0][:10]}, "
        f"into {delivery.target}?{goal}",
    )
    reviews = [f"{one.agent}: {one.verdict or 'skipped'}" for one in delivery.reviews]
    files = f"{counted(len(seen.changed), 'file')}: {listed(seen.changed, 30)}"
    evidence: dict[str, JsonValue] = {"changes": cut(files, _MOST_SHOWN)}
    ours = set(change.session.scalars(select(Task.commit).filter_by(run_key=run.key)))
    if others := [
        f"{id_[:10]} by {who}" for id_, who in seen.committers.items() if id_ not in ours
    ]:
        evidence["not_by_this_run"] = cut(listed(others, 10), _MOST_SHOWN)
    decision = decisions.add(change, KIND, request, run, evidence=evidence)
    decision.context = {
        "action": "merge",
        "repository": records.place(delivery),
        **_terms(delivery),
        "head": delivery.head,
        "checks": _checks(delivery),
        **({"optional_checks": optional} if (optional := _checks(delivery, True)) else {}),
        "method": seen.rules.method(run.options.merge_method),
        "reviews": listed(reviews, 30),
        "pull_request": delivery.pull_url,
    }
    delivery.approval = decision


def void_if_outdated(change: Change, delivery: Delivery) -> None:
    if delivery.approval and (why := _outdated(delivery, delivery.approval, change.now)):
        records.void_approval(change, delivery, why)


def is_given(decision: Decision | None, now: datetime) -> bool:
    if decision is None or decision.answer is None or decision.closed_at is None:
        return False
    return decision.answer.option == "approve" and now < decision.closed_at + APPROVAL_LASTS


def has_lapsed(decision: Decision, now: datetime) -> bool:
    """It has expired, before or after it was given."""
    if decision.answer and decision.answer.option == "approve":
        return not is_given(decision, now)
    return decision.closed_by == POLICY_WORKER


def refusal(decision: Decision, now: datetime) -> str | None:
    """For one that has not lapsed."""
    if decision.status in UNANSWERED or is_given(decision, now):
        return None
    return f"{'rejected' if decision.answer else 'withdrawn'} by {decision.closed_by}"


def checks_shown(delivery: Delivery) -> dict[str, JsonValue]:
    checks = delivery.approval.context.get("checks") if delivery.approval else None
    return checks if isinstance(checks, dict) else {}


def _checks(delivery: Delivery, optional: bool = False) -> dict[str, JsonValue]:
    return {check.name: check.state for check in delivery.checks if check.optional == optional}


def _terms(delivery: Delivery) -> dict[str, JsonValue]:
    run = delivery.run
    deploy = run.options.deploy
    return {
        "target": delivery.target,
        "commit": delivery.commits[0],
        "charter": run.initiative.charter_version if run.initiative else None,
        "gate": run.options.gate,
        "setup": run.options.setup,
        "deploy": deploy.run if deploy else None,
        "verify": deploy.verify if deploy else None,
    }


def _outdated(delivery: Delivery, decision: Decision, now: datetime) -> str | None:
    if decision.kind != KIND.name:
        return None
    if has_lapsed(decision, now):
        return "it has expired"
    for name, value in _terms(delivery).items():
        if decision.context.get(name) != value:
            return f"{_CHANGED[name]} changed"
    shown, checks = checks_shown(delivery), _checks(delivery)
    # Bringing the branch up to date runs the same checks again. They only have to pass again.
    are_rerun = decision.context["head"] != delivery.head and checks.keys() <= shown.keys()
    if checks != shown and not (are_rerun and "failed" not in checks.values()):
        return "the checks have changed"
    return None
