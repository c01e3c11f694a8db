"""What pauses a trigger by itself: failures in a row, a day's ceilings, and a revoked token."""

from datetime import timedelta

from sqlalchemy import func

from coordinator.access import tokens
from coordinator.access.principal import Principal
from coordinator.engine.core.change import Change
from coordinator.features.triggers import records
from coordinator.store.tables import Firing, Run, Trigger
from wavelease.api.report import RunStatus
from wavelease.base.money import MICRO, format_dollars
from wavelease.base.text import counted
from wavelease.errors import WaveleaseError

_MOST_FAILURES = 3
_DAY = timedelta(days=1)


def apply(change: Change, trigger: Trigger) -> Principal | None:
    """Returns whose rights it acts with, unless it is paused."""
    if trigger.paused_because:
        return None
    try:
        creator = tokens.look_up(change.session, trigger.token_hash)
    except WaveleaseError as error:
        records.pause(
            change, trigger, f"it acts for {trigger.created_by}. {str(error).rstrip('.')}"
        )
        return None
    failed = (records.REFUSED, RunStatus.FAILED)
    ended = Firing.outcome.in_((*failed, RunStatus.COMPLETED)) & (Firing.at >= trigger.counts_from)
    latest = records.with_runs(trigger).where(ended).with_only_columns(Firing.outcome)
    outcomes = change.session.scalars(latest.limit(_MOST_FAILURES))
    if sum(outcome in failed for outcome in outcomes) == _MOST_FAILURES:
        records.pause(change, trigger, f"its last {_MOST_FAILURES} runs have failed")
        return None
    return creator


def budget_for_another(change: Change, trigger: Trigger, own: int | None) -> int | None:
    """At most what is left of the day. None if it must wait for its open runs, or was paused."""
    runs, spent, held = _today(change, trigger)
    left, ceiling = trigger.daily_usd - spent - held, format_dollars(trigger.daily_usd / MICRO)
    # With only crumbs, a run would use its cause up and get nothing done.
    least = max(min(trigger.daily_usd // 5 if own is None else own, trigger.daily_usd) // 4, 1)
    if runs >= trigger.max_runs:
        records.pause(
            change, trigger, f"it has had its {counted(trigger.max_runs, 'run')} for a day"
        )
    elif trigger.daily_usd - spent < least:
        used = format_dollars(spent / MICRO)
        records.pause(change, trigger, f"it has spent {used} of its {ceiling} for a day")
    elif not held or (own is not None and own <= left):
        return left if own is None else min(own, left)
    return None


def keep_within_the_day(change: Change, trigger: Trigger, run: Run) -> None:
    """For a run that goes on after its end, when others may have had what it did not spend."""
    _, spent, held = _today(change, trigger)
    if run.budget_usd and (over := spent + held - trigger.daily_usd) > 0:
        run.budget_usd = min(max(run.budget_usd - over, run.spent_usd, 1), run.budget_usd)


def _today(change: Change, trigger: Trigger) -> tuple[int, int, int]:
    """How many runs it has started, what its runs have spent, and what they may yet spend."""
    since = max(trigger.counts_from, change.now - _DAY)
    is_at_work = Run.key.is_not(None) & (func.coalesce(Run.ended_at, change.now) >= since)
    today = records.with_runs(trigger).where((Firing.at >= since) | is_at_work)
    runs = spent = held = 0
    for firing, run in change.session.execute(today.where(Firing.run_id.is_not(None))):
        runs += firing.at >= since
        spent += (its := (run or firing).spent_usd)
        if run.ended_at is None if run else firing.outcome is None:
            held += max(((run or firing).budget_usd or 0) - its, 0)
    return runs, spent, held
