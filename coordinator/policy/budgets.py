"""Books what attempts spend, and hands out allowances.

An attempt stops by itself when its allowance is used up, and allowances never add up to more than
is left. So a budget holds without anyone watching, to within the step that each agent was taking.
"""

from coordinator.policy import accounts, limits
from coordinator.policy.accounts import Account
from coordinator.runs.change import Change
from coordinator.store.tables import Attempt, Wait
from wavelease.plan.roster import Role
from wavelease.wire import Allowance, Usage


def book(change: Change, attempt: Attempt, reported: Usage, final: bool = False) -> None:
    """Usage is cumulative, so a repeated or older report changes nothing."""
    before = attempt.usage or Usage()
    usage = Usage(**{name: max(value, getattr(before, name)) for name, value in reported})
    if usage == before and not (final and attempt.estimated):
        return
    attempt.usage, task = usage, attempt.task
    if usage != Usage():
        task.run.metered = True
    if usage.notional:
        task.notional = task.run.notional = True
    if unpriced := usage.unpriced_tokens - before.unpriced_tokens:
        if not task.run.unpriced_tokens:
            rate = change.settings.unpriced_usd_per_million
            message = f"reported tokens with no cost; budgets charge ${rate} a million for those"
            change.record(task.run, "budget.warning", message, task)
        task.unpriced_tokens += unpriced
        task.run.unpriced_tokens += unpriced

    usd, tokens = usage.charge(change.settings.unpriced_usd_per_million), usage.tokens
    if attempt.estimated and final:
        _charge(change, attempt, usd, tokens, estimated=False)
        limits.review_runs_out_of_budget(change.session, attempt.tenant, change.now)
        if task.wait == Wait.BUDGET:
            change.review(task.run)
    else:
        usd, tokens = max(usd, attempt.spent_usd), max(tokens, attempt.spent_tokens)
        _charge(change, attempt, usd, tokens, attempt.estimated)


def book_as_lost(change: Change, attempt: Attempt) -> None:
    """Its agent may have used all of its allowance. A late report puts that right."""
    usd = max(attempt.spent_usd, attempt.allowed_usd or 0)
    tokens = max(attempt.spent_tokens, attempt.allowed_tokens or 0)
    if (usd, tokens) != (attempt.spent_usd, attempt.spent_tokens):
        _charge(change, attempt, usd, tokens, estimated=True)


def note_if_unmetered(change: Change, attempt: Attempt) -> None:
    """A budget that nothing is reported against must not pass for one that is holding."""
    task, run = attempt.task, attempt.task.run
    budgeted = any((run.budget_usd, run.budget_tokens, task.budget_usd, task.budget_tokens))
    # A model always costs something, where a command beside metered ones may well be free.
    unheard_model = task.harness and not (task.spent_usd or task.spent_tokens)
    if budgeted and (unheard_model or (run.metered is None and task.role == Role.IMPLEMENTER)):
        run.metered = bool(run.metered)
        message = "reported no usage, so its cost is unknown and no budget could limit it"
        change.record(run, "budget.warning", message, task)


def top_up(change: Change, attempt: Attempt) -> Allowance:
    """Raise the allowance to a slice beyond what is spent, as far as every account allows."""
    if limits.limits_of(change.session, attempt.tenant).monthly_usd:
        limits.lock_tenant(change.session, attempt.tenant)
    found = accounts.of_task(change.session, attempt.task, change.now)
    usd = [account for account in found if account.dimension == "usd"]
    tokens = [account for account in found if account.dimension == "tokens"]
    attempt.allowed_usd = _raised(attempt.allowed_usd, attempt.spent_usd, usd)
    attempt.allowed_tokens = _raised(attempt.allowed_tokens, attempt.spent_tokens, tokens)
    last = any(account.exhausted for account in found)
    return Allowance(micro_usd=attempt.allowed_usd, tokens=attempt.allowed_tokens, last=last)


def _raised(allowed: int | None, spent: int, drawn_on: list[Account]) -> int | None:
    if not drawn_on:
        return None
    covered = max(allowed or 0, spent)
    wanted = max(spent + min(account.slice for account in drawn_on) - covered, 0)
    return covered + min(wanted, *(account.free for account in drawn_on))


def _charge(change: Change, attempt: Attempt, usd: int, tokens: int, estimated: bool) -> None:
    more_usd, more_tokens = usd - attempt.spent_usd, tokens - attempt.spent_tokens
    for spender in (attempt.task, attempt.task.run):
        spender.spent_usd += more_usd
        spender.spent_tokens += more_tokens
        spender.estimates += estimated - attempt.estimated
    attempt.spent_usd, attempt.spent_tokens, attempt.estimated = usd, tokens, estimated
    if more_usd:
        limits.lock_tenant(change.session, attempt.tenant)
        month = limits.month_of(change.session, attempt.tenant, change.now)
        month.spent_usd = max(month.spent_usd + more_usd, 0)
        change.session.add(month)
