"""A run's state and spend in words, the same in the terminal, the board and notifications."""

from datetime import datetime

from wavelease.api.delivery import DeliveryReport, Stage
from wavelease.api.initiatives import Initiative, InitiativeStatus
from wavelease.api.knowledge import Entry, Kind, Standing
from wavelease.api.report import ModelSpend, RunStatus, RunSummary, Spend, TaskReport
from wavelease.api.triggers import Trigger
from wavelease.base.durations import format_duration
from wavelease.base.money import format_dollars

_STAGES = {
    Stage.STACKED: "waiting for the run below it",
    Stage.WORKING: "not yet in {target}",
    Stage.READY: "ready for people to merge into {target}",
    Stage.QUEUED: "in the merge queue of {target}",
    Stage.MERGING: "next to merge into {target}",
    Stage.MERGED: "merged into {target}, but not yet deployed and verified",
    Stage.DELIVERED: "merged into {target}",
    Stage.EMPTY: "empty, so there is nothing to deliver",
    Stage.CLOSED: "given up",
}


def tally(run: RunSummary) -> str:
    return ", ".join(f"{number:,} {status}" for status, number in run.summary.items() if number)


def waits_for_a_person(run: RunSummary) -> bool:
    return run.status == RunStatus.RUNNING and run.settled and run.dispatch != "host"


def state(run: RunSummary) -> str:
    if run.cancelling:
        return "being cancelled"
    if run.interrupted:
        return "interrupted"
    if waits_for_a_person(run):
        return "waiting for a person"
    return f"{run.status} ({run.pause_reason})" if run.pause_reason else run.status


def spending(spend: Spend) -> str:
    dollars = format_dollars(spend.usd)
    if spend.estimated:
        charged = format_dollars(spend.charged_usd)
        dollars = f"unknown, charged as {charged}" if spend.usd is None else f"about {charged}"
    words = dollars + (f" of {format_dollars(spend.budget_usd)}" if spend.budget_usd else "")
    words += " (notional, on a subscription)" if spend.notional else ""
    if spend.tokens or spend.budget_tokens:
        limit = f" of {spend.budget_tokens:,}" if spend.budget_tokens else ""
        words += f", {spend.tokens:,}{limit} tokens"
    return words


def model_spending(spend: ModelSpend) -> str:
    tokens = f"{spend.input_tokens:,} in, {spend.cached_input_tokens:,} cached"
    return f"{spend.model}: {format_dollars(spend.usd)}; {tokens}, {spend.output_tokens:,} out"


def took(start: datetime, end: datetime) -> str:
    return format_duration((end - start).total_seconds())


def current_pass(task: TaskReport) -> str:
    number = min(task.passes_done + 1, task.passes_total)
    return f", pass {number}/{task.passes_total}" if task.passes_total > 1 else ""


def has_spend(spend: Spend) -> bool:
    return any((spend.charged_usd, spend.tokens, spend.budget_usd, spend.budget_tokens))


def stage(delivery: DeliveryReport) -> str:
    deployed = delivery.stage == Stage.DELIVERED and delivery.deploy
    target = "the default branch" if delivery.target == "HEAD" else delivery.target
    if delivery.repository.startswith("/"):
        target += f" of {delivery.repository}"
    return _STAGES[delivery.stage].format(target=target) + (", and deployed" if deployed else "")


def evidence(delivery: DeliveryReport) -> list[str]:
    """Its verdicts and checks."""
    reviews = (
        f"{one.agent} {one.verdict or 'skipped'}{' (stale)' * one.stale}"
        for one in delivery.reviews
    )
    checks = (f"{c.name} {c.state}{' (optional)' * c.optional}" for c in delivery.checks)
    return [*reviews, *checks]


def standing(initiative: Initiative) -> str:
    if initiative.archived:
        return f"{initiative.status} and archived"
    if initiative.approved_by or initiative.status == InitiativeStatus.COMPLETED:
        return initiative.status
    if initiative.rejected_by:
        return f"{initiative.status}, with a charter that {initiative.rejected_by} has rejected"
    return f"{initiative.status}, with an unapproved charter"


def reliability(entry: Entry) -> str:
    words = [
        entry.level if entry.level.rank else None,
        entry.standing if entry.standing != Standing.ACTIVE else None,
        f"confidence {entry.confidence:.0%}" if entry.kind == Kind.INSIGHT else None,
        "possibly stale" if entry.possibly_stale else None,
    ]
    return ", ".join(filter(None, words))


def trend(change: float | None) -> str:
    """To follow a total."""
    if change is None:
        return ""
    how = f"{abs(change - 1):.0%} {'more' if change > 1 else 'fewer'}" if change != 1 else "as many"
    return f", with {how} in the second half of that time"


def scope(entry: Entry) -> str:
    if entry.product:
        return f"the product {entry.product}"
    return entry.repository.removesuffix("/.git") if entry.repository else "every repository"


def cause(one: Trigger) -> str:
    return {
        "cron": f"at {one.on}, {one.tz}",
        "issue_label": f"for issues labelled {one.on}",
        "ci_failed": f"when {one.on} is red",
        "webhook": "for a webhook",
    }[one.kind]


def why_stale(entry: Entry) -> str:
    return "a claim that it cites is gone" if entry.kind == Kind.PAGE else "its files have changed"
