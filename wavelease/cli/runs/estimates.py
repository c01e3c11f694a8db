"""What a plan is likely to cost, going by its repository's earlier tasks."""

from contextlib import suppress
from pathlib import Path

from wavelease.base.money import format_dollars
from wavelease.base.text import counted
from wavelease.cli.session import Session
from wavelease.errors import WaveleaseError
from wavelease.plan.analysis import Estimate
from wavelease.plan.loader import Plan
from wavelease.settings import Settings


def before_submitting(plan: Plan, settings: Settings) -> Estimate | None:
    """No local stack is started for this, unless it has been used before."""
    may_know = settings.url or settings.database_url or Path(settings.home, "wavelease.db").exists()
    if not (may_know and _may_cost(plan)):
        return None
    with Session() as session:
        return of(session, plan)


def of(session: Session, plan: Plan) -> Estimate | None:
    if not (plan.repo and _may_cost(plan)):
        return None
    with suppress(WaveleaseError):  # A plan can be checked, and run, without it.
        past = session.usual_costs(repo=session.locate(plan.repo))
        like = [
            past.of_commands.get(t.alias) if t.run else past.by_agent.get(t.agent, past.of_models)
            for t in plan.tasks
        ]
        if known := [one for one in like if one]:
            return Estimate(
                usd=sum(one.mean for one in known),
                high_usd=sum(max(one.high, one.mean) for one in known),
                from_tasks=sum(x.tasks for x in (past.of_models, *past.of_commands.values()) if x),
            )
    return None


def in_words(estimate: Estimate) -> str:
    likely, high = map(format_dollars, (estimate.usd, estimate.high_usd))
    more = f", and seldom over {high}" if high != likely else ""
    history = counted(estimate.from_tasks, "earlier task")
    return f"Estimated spend: {likely}{more}, going by {history}."


def _may_cost(plan: Plan) -> bool:
    return bool(plan.repo and (plan.budget or any(task.calls_a_model for task in plan.tasks)))
