"""The budgets that an attempt draws on: its task's, its run's, and its tenant's for the month."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from coordinator.engine.rules.effects import Drawn, Effects
from wavelease.api.spending import Amount, Dimension
from wavelease.base.money import MICRO, format_dollars

if TYPE_CHECKING:
    from coordinator.store.tables import Attempt, Run, Spender, Task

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


@dataclass(frozen=True)
class Month:
    """A tenant's monthly budget as it stood before this change, and what that has drawn since."""

    limit: int
    spent: int
    held: int
    running: int
    drawn: Drawn

    def account(self) -> Account:
        spent, held = self.spent + self.drawn.spent_usd, self.held + self.drawn.held_usd
        running = self.running + self.drawn.attempts
        return Account("tenant", "usd", self.limit, max(spent, 0), held, running)


def of_task(task: Task, month: Month | None, attempt: Attempt | None = None) -> list[Account]:
    """`attempt` is the one that it has running."""
    return own(task, attempt) + of_run(task.run, month)


def own(task: Task, attempt: Attempt | None = None) -> list[Account]:
    return _of("task", task, _unspent(attempt) if attempt else Amount(), int(bool(attempt)))


def of_run(run: Run, month: Month | None) -> list[Account]:
    its_own = _of("run", run, Amount(run.held_usd, run.held_tokens), run.running)
    return [*its_own, month.account()] if month else its_own


@contextmanager
def recounting(effects: Effects, attempt: Attempt) -> Iterator[None]:
    """Keeps the totals in step while an attempt starts, stops, spends or is allowed more."""
    _count(effects, attempt, -1)
    yield
    _count(effects, attempt, +1)


def _count(effects: Effects, attempt: Attempt, sign: int) -> None:
    if attempt.deadline:
        run, drawn, held = attempt.task.run, effects.drawn, _unspent(attempt)
        run.running += sign
        run.held_usd += sign * held.micro_usd
        run.held_tokens += sign * held.tokens
        drawn.attempts += sign
        drawn.held_usd += sign * held.micro_usd
        drawn.by_ceiling.update(dict.fromkeys(attempt.ceilings, sign))


def _unspent(attempt: Attempt) -> Amount:
    usd = (attempt.allowed_usd or 0) - attempt.spent_usd
    return Amount(max(usd, 0), max((attempt.allowed_tokens or 0) - attempt.spent_tokens, 0))


def _of(level: Level, spender: Spender, held: Amount, running: int) -> list[Account]:
    figures: list[tuple[Dimension, int | None, int]] = [
        ("usd", spender.budget_usd, spender.spent_usd),
        ("tokens", spender.budget_tokens, spender.spent_tokens),
    ]
    return [
        Account(level, dimension, limit, spent, held[dimension], running)
        for dimension, limit, spent in figures
        if limit is not None
    ]
