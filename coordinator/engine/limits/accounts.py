"""The budgets that an attempt draws on: its task's, its run's, and its tenant's for the month."""

from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Literal

from sqlalchemy import Select, bindparam, func, select
from sqlalchemy.orm import Session

from coordinator.engine.limits.tenant_limits import limits_of, month_of
from coordinator.store.tables import Attempt, Run, Spender, Task
from wavelease.api.spending import DIMENSIONS, Dimension
from wavelease.base.money import MICRO, format_dollars, to_micro

Level = Literal["task", "run", "tenant"]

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
    return _of_spender(session, "task", task, task.id)


def of_run(session: Session, run: Run, now: datetime) -> list[Account]:
    accounts = _of_spender(session, "run", run, run.key)
    if ceiling := limits_of(session, run.tenant).monthly_usd:
        month = month_of(session, run.tenant, now)
        held = _held(session, "tenant", "usd", run.tenant)
        limit = to_micro(ceiling) + month.extended_usd
        accounts.append(Account("tenant", "usd", limit, month.spent_usd, *held))
    return accounts


def _of_spender(session: Session, level: Level, spender: Spender, key: str) -> list[Account]:
    figures = {
        "usd": (spender.budget_usd, spender.spent_usd),
        "tokens": (spender.budget_tokens, spender.spent_tokens),
    }
    return [
        Account(level, dimension, limit, spent, *_held(session, level, dimension, key))
        for dimension in DIMENSIONS
        for limit, spent in [figures[dimension]]
        if limit is not None
    ]


def _held(session: Session, level: Level, dimension: Dimension, key: str) -> tuple[int, int]:
    """And how many attempts are running."""
    held, running = session.execute(_sum_of_held(level, dimension), {"key": key}).one()
    return int(held or 0), running


@cache
def _sum_of_held(level: Level, dimension: Dimension) -> Select[int | None, int]:
    if dimension == "usd":
        unspent = Attempt.allowed_usd - Attempt.spent_usd
    else:
        unspent = Attempt.allowed_tokens - Attempt.spent_tokens
    whose = {
        "task": Attempt.task_id == bindparam("key"),
        "run": Attempt.task.has(run_key=bindparam("key")),
        "tenant": Attempt.tenant == bindparam("key"),
    }
    figures = select(func.sum(unspent).filter(unspent > 0), func.count())
    return figures.where(Attempt.deadline.is_not(None), whose[level])
