"""The budgets that an attempt draws on: its task's, its run's, and its tenant's for the month."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import bindparam, func, select
from sqlalchemy.orm import Session

from coordinator.engine.limits import holdings
from coordinator.engine.limits.holdings import Holder
from coordinator.engine.limits.tenant_limits import limits_of, month_of
from coordinator.store.tables import Attempt, Run, Spender, Task
from wavelease.api.spending import DIMENSIONS, Dimension
from wavelease.base.money import MICRO, format_dollars, to_micro

Level = Literal["task", "run", "tenant"]

# Small enough that idle allowances keep few tasks waiting, and that a lost attempt is charged
# little. Large enough that an agent seldom has to ask.
_SLICES_IN_A_BUDGET = 64
_LARGEST_SLICE = {"usd": 250_000, "tokens": 100_000}

_UNSPENT = Attempt.allowed_usd - Attempt.spent_usd
_HELD_IN_A_TENANT = select(func.sum(_UNSPENT).filter(_UNSPENT > 0), func.count()).where(
    Attempt.deadline.is_not(None), Attempt.tenant == bindparam("tenant")
)


@dataclass(frozen=True)
class Account:
    """One limit, in micro-dollars or in tokens."""

    level: Level
    dimension: Dimension
    limit: int
    spent: int
    held: int
    """Handed out to running attempts, and not yet spent by them."""
    running: int

    @property
    def left(self) -> int:
        return max(self.limit - self.spent, 0)

    @property
    def exhausted(self) -> bool:
        return not self.left

    @property
    def free(self) -> int:
        return max(self.left - self.held, 0)

    def needed_by(self, task: Task) -> int:
        """To start at all."""
        return max(task.next_call.worst_case[self.dimension], 1) if task.next_call else 1

    def is_too_low_for(self, task: Task) -> bool:
        return self.left < self.needed_by(task)

    @property
    def slice(self) -> int:
        return max(min(self.limit // _SLICES_IN_A_BUDGET, _LARGEST_SLICE[self.dimension]), 1)

    def shown(self, amount: int) -> float:
        return amount / MICRO if self.dimension == "usd" else amount

    def in_words(self, amount: int) -> str:
        return format_dollars(amount / MICRO) if self.dimension == "usd" else f"{amount:,} tokens"


def of_task(session: Session, task: Task, now: datetime) -> list[Account]:
    return own(session, task) + of_run(session, task.run, now)


def own(session: Session, task: Task) -> list[Account]:
    if not _has_a_budget(task):
        return []
    holders = [one for one in holdings.running(session, task.run_key) if one.task_id == task.id]
    return _of_spender("task", task, holders)


def of_run(session: Session, run: Run, now: datetime) -> list[Account]:
    accounts = []
    if _has_a_budget(run):
        accounts += _of_spender("run", run, holdings.running(session, run.key))
    if ceiling := limits_of(session, run.tenant).monthly_usd:
        month = month_of(session, run.tenant, now)
        held, running = session.execute(_HELD_IN_A_TENANT, {"tenant": run.tenant}).one()
        limit = to_micro(ceiling) + month.extended_usd
        accounts.append(Account("tenant", "usd", limit, month.spent_usd, int(held or 0), running))
    return accounts


def _has_a_budget(spender: Spender) -> bool:
    return spender.budget_usd is not None or spender.budget_tokens is not None


def _of_spender(level: Level, spender: Spender, holders: list[Holder]) -> list[Account]:
    figures = {
        "usd": (spender.budget_usd, spender.spent_usd),
        "tokens": (spender.budget_tokens, spender.spent_tokens),
    }
    accounts = []
    for dimension in DIMENSIONS:
        limit, spent = figures[dimension]
        if limit is not None:
            held = sum(holdings.unspent(holder, dimension) for holder in holders)
            accounts.append(Account(level, dimension, limit, spent, held, len(holders)))
    return accounts
