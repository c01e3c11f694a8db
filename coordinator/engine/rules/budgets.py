"""Books what attempts spend."""

from __future__ import annotations

from operator import sub
from typing import TYPE_CHECKING

from coordinator.engine.rules import accounts
from coordinator.engine.rules.effects import Effects
from wavelease.api.spending import Usage, by_model
from wavelease.plan.roster import Role

if TYPE_CHECKING:
    from coordinator.store.tables import Attempt


def book(effects: Effects, attempt: Attempt, reported: Usage, final: bool = False) -> None:
    """Usage is cumulative, so a repeated or older report changes nothing."""
    before = attempt.usage or Usage()
    usage = before.combined(reported, max)
    if usage == before and not (final and attempt.estimated):
        return
    attempt.usage, task = usage, attempt.task
    if usage != Usage():
        task.run.metered = True
    grown = by_model(usage.models, before.models, sub)
    for spender in (task, task.run):
        spender.by_model = by_model(spender.by_model, grown)
        spender.estimates += usage.estimated and not before.estimated
    if usage.notional:
        task.notional = task.run.notional = True
    if unpriced := usage.unpriced_tokens - before.unpriced_tokens:
        if not task.run.unpriced_tokens:
            rate = effects.settings.unpriced_usd_per_million
            message = f"reported tokens with no cost; budgets charge ${rate} a million for those"
            effects.record(task.run, "budget.warning", message, task)
        task.unpriced_tokens += unpriced
        task.run.unpriced_tokens += unpriced

    usd, tokens = usage.charge(effects.settings.unpriced_usd_per_million).micro_usd, usage.tokens
    if attempt.estimated and final:
        _charge(effects, attempt, usd, tokens, estimated=False)
        effects.review(task.run)
    else:
        usd, tokens = max(usd, attempt.spent_usd), max(tokens, attempt.spent_tokens)
        _charge(effects, attempt, usd, tokens, attempt.estimated)


def book_as_lost(effects: Effects, attempt: Attempt) -> None:
    """Its agent may have used all of its allowance. A late report puts that right."""
    usd = max(attempt.spent_usd, attempt.allowed_usd or 0)
    tokens = max(attempt.spent_tokens, attempt.allowed_tokens or 0)
    if (usd, tokens) != (attempt.spent_usd, attempt.spent_tokens):
        _charge(effects, attempt, usd, tokens, estimated=True)


def note_if_unmetered(effects: Effects, attempt: Attempt) -> None:
    """A budget that nothing is reported against must not pass for one that is holding."""
    task, run = attempt.task, attempt.task.run
    budgeted = any((run.budget_usd, run.budget_tokens, task.budget_usd, task.budget_tokens))
    # A model always costs something, where a command beside metered ones may well be free.
    unheard_model = (task.harness or task.spec.model_access) and not (
        task.spent_usd or task.spent_tokens
    )
    if budgeted and (unheard_model or (run.metered is None and task.role == Role.IMPLEMENTER)):
        run.metered = bool(run.metered)
        message = "reported no usage, so its cost is unknown and no budget could limit it"
        effects.record(run, "budget.warning", message, task)


def _charge(effects: Effects, attempt: Attempt, usd: int, tokens: int, estimated: bool) -> None:
    more_usd, more_tokens = usd - attempt.spent_usd, tokens - attempt.spent_tokens
    for spender in (attempt.task, attempt.task.run):
        spender.spent_usd += more_usd
        spender.spent_tokens += more_tokens
        spender.estimates += estimated - attempt.estimated
    with accounts.recounting(effects, attempt):
        attempt.spent_usd, attempt.spent_tokens, attempt.estimated = usd, tokens, estimated
    effects.drawn.spent_usd += more_usd
