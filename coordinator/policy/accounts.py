"""The budgets that an attempt draws on: its task's, its run's, and its tenant's for the month."""

from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Literal

from sqlalchemy import Select, bindparam, func, select
from sqlalchemy.orm import Session

from coordinator.policy.limits import limits_of, month_of
from coordinator.store.tables import Attempt, Run, Spender, Task
from wavelease.money import MICRO, format_dollars, to_micro

Dimension = Literal["usd", "tokens"]
Level = Literal["task", "run", "tenant"]

DIMENSIONS: tuple[Dimension, ...] = ("usd", "tokens")

# Small enough that idle allowances keep few tasks waiting, and that a lost attempt is charged
# little. Large enough that an agent seldom has to ask.
_SLICES_IN_A_BUDGET = 64
_LARGEST_SLICE = {"usd": 250_000, "tokens": 100_000}


@dataclass(frozen=True)
class Account:
    """One limit, in micro-dollars or in tokens."""

    level: Level
    dimension: Dimension
    limit: int
    spent: int
    held: int
    """Handed out to running attempts, and not yet spent by them."""

    @property
    def exhausted(self) -> bool:
        return self.spent >= self.limit

    @property
    def free(self) -> int:
        return max(self.limit - self.spent - self.held, 0)

    @property
    def slice(self) -> int:
        return max(min(self.limit // _SLICES_IN_A_BUDGET, _LARGEST_SLICE[self.dimension]), 1)

    def shown(self, amount: int) -> float:
        return amount / MICRO if self.dimension == "usd" else amount

    def in_words(self, amount: int) -> str:
        return format_dollars(amount / MICRO) if self.dimension == "usd" else f"{amount:,} tokens"


def of_task(session: Session, task: Task, now: datetime) -> list[Account]:
    return _of_spender(session, "task", task, task.id) + of_run(session, task.run, now)


def of_run(session: Session, run: Run, now: datetime) -> list[Account]:
    accounts = _of_spender(session, "run", run, run.key)
    if ceiling := limits_of(session, run.tenant).monthly_usd:
        month = month_of(session, run.tenant, now)
        held = _held(session, "tenant", "usd", run.tenant)
        limit = to_micro(ceiling) + month.extended_usd
        accounts.append(Account("tenant", "usd", limit, month.spent_usd, held))
    return accounts


def _of_spender(session: Session, level: Level, spender: Spender, key: str) -> list[Account]:
    figures = {
        "usd": (spender.budget_usd, spender.spent_usd),
        "tokens": (spender.budget_tokens, spender.spent_tokens),
    }
    return [
        Account(level, dimension, limit, spent, _held(session, level, dimension, key))
        for dimension in DIMENSIONS
        for limit, spent in [figures[dimension]]
        if limit is not None
    ]


def _held(session: Session, level: Level, dimension: Dimension, key: str) -> int:
    return int(session.scalar(_sum_of_held(level, dimension), {"key": key}) or 0)


@cache
def _sum_of_held(level: Level, dimension: Dimension) -> Select[int | None]:
    if dimension == "usd":
        unspent = Attempt.allowed_usd - Attempt.spent_usd
    else:
        unspent = Attempt.allowed_tokens - Attempt.spent_tokens
    whose = {
        "task": Attempt.task_id == bindparam("key"),
        "run": Attempt.task.has(run_key=bindparam("key")),
        "tenant": Attempt.tenant == bindparam("key"),
    }
    return select(func.sum(unspent)).where(Attempt.deadline.is_not(None), whose[level], unspent > 0)
