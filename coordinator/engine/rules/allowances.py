"""Hands a budget out to running attempts. Their allowances never add up to more than is left.

A worker keeps its attempt within the allowance, so a budget holds without anyone watching.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from coordinator.engine.rules import accounts
from coordinator.engine.rules.accounts import Account, Month
from coordinator.engine.rules.effects import Effects
from wavelease.api.spending import DIMENSIONS, MOST_USAGE, Allowance, Amount, Ask, Dimension

if TYPE_CHECKING:
    from coordinator.store.tables import Attempt

# Beyond what their calls need, running attempts hold this part of what is left. A lost attempt is
# charged all that it holds.
_HELD_AT_EASE = 1 / 4


@dataclass(frozen=True)
class _Draw:
    """One attempt's position in dollars or in tokens."""

    dimension: Dimension
    spent: int
    allowed: int
    accounts: list[Account]

    @property
    def within_reach(self) -> int:
        return self.allowed + min(one.free for one in self.accounts)

    @property
    def plenty(self) -> int:
        """Up to here, half of what is left stays free for others."""
        return self.allowed + min(one.free - one.left // 2 for one in self.accounts)

    @property
    def ceiling(self) -> int:
        return self.spent + min(one.left for one in self.accounts)

    def raised(self, ask: Ask | None, at_least: int) -> int:
        slice_ = min(one.slice for one in self.accounts)
        if ask is None:
            wanted, bound = self.spent + max(slice_, at_least), self.within_reach
        else:
            share = min(map(_share, self.accounts))
            wanted = min(ask.most[self.dimension] + slice_, self.spent + share)
            wanted = max(wanted, ask.enough[self.dimension])
            bound = self.within_reach if ask.least else self.plenty
        return max(self.allowed, min(wanted, bound))


def top_up(
    effects: Effects, attempt: Attempt, month: Month | None, ask: Ask | None = None
) -> Allowance | None:
    """With no `ask`, the allowance is raised to a slice beyond what is spent."""
    if ask:
        if ask.number <= attempt.last_ask:
            return None
        with accounts.recounting(effects, attempt):
            _take_back(attempt, ask)
    found = accounts.of_task(attempt.task, month, attempt)
    draws = _draws(attempt, found)
    # A part of what a call needs would only keep it from another that could use it.
    refused = bool(
        ask and ask.least and any(ask.least[d.dimension] > d.within_reach for d in draws)
    )
    call = attempt.task.next_call
    allowed = {
        draw.dimension: draw.allowed
        if refused
        else draw.raised(ask, call.worst_case[draw.dimension] if call else 0)
        for draw in draws
    }
    with accounts.recounting(effects, attempt):
        attempt.allowed_usd, attempt.allowed_tokens = map(allowed.get, DIMENSIONS)
    ceilings = {draw.dimension: draw.ceiling for draw in draws}
    return Allowance(
        micro_usd=attempt.allowed_usd,
        tokens=attempt.allowed_tokens,
        last=any(account.exhausted for account in found),
        ceiling=Amount(*(ceilings.get(dimension, MOST_USAGE) for dimension in DIMENSIONS)),
        shared=any(account.running > 1 for account in found),
        scarce=refused or any(allowed[draw.dimension] > draw.plenty for draw in draws),
    )


def _share(account: Account) -> int:
    is_shared = account.running > 1
    return int(account.left * _HELD_AT_EASE / account.running) if is_shared else account.left


def _take_back(attempt: Attempt, ask: Ask) -> None:
    attempt.last_ask = ask.number
    if attempt.allowed_usd is not None:
        attempt.allowed_usd = max(min(attempt.allowed_usd, ask.keep.micro_usd), 0)
    if attempt.allowed_tokens is not None:
        attempt.allowed_tokens = max(min(attempt.allowed_tokens, ask.keep.tokens), 0)


def _draws(attempt: Attempt, found: list[Account]) -> list[_Draw]:
    spent = Amount(attempt.spent_usd, attempt.spent_tokens)
    allowed = Amount(attempt.allowed_usd or 0, attempt.allowed_tokens or 0)
    return [
        _Draw(dimension, spent[dimension], max(allowed[dimension], spent[dimension]), drawn_on)
        for dimension in DIMENSIONS
        if (drawn_on := [account for account in found if account.dimension == dimension])
    ]
